package contract

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// shape is a schema together with all that it refers to or must also meet.
type shape []*jsonschema.Schema

func shapeOf(schema *jsonschema.Schema) shape { return shape{}.with(schema) }

func (s shape) locations() string {
	return fmt.Sprint(all(s, func(part *jsonschema.Schema) []string { return []string{part.Location} }))
}

func (s shape) with(schema *jsonschema.Schema) shape {
	if schema == nil || slices.Contains(s, schema) {
		return s
	}
	s = append(s, schema).with(schema.Ref)
	for _, part := range schema.AllOf {
		s = s.with(part)
	}
	return s
}

// all returns what each part has for a keyword.
func all[T any](s shape, keyword func(*jsonschema.Schema) []T) (values []T) {
	for _, part := range s {
		values = append(values, keyword(part)...)
	}
	return values
}

func some[T any](value *T) []*T {
	return slices.DeleteFunc([]*T{value}, func(v *T) bool { return v == nil })
}

// properties has all that any part asks of each.
func (s shape) properties() map[string]shape {
	properties := map[string]shape{}
	for _, part := range s {
		for name, property := range part.Properties {
			properties[name] = properties[name].with(property)
		}
	}
	return properties
}

func (s shape) types() []string {
	types := all(s, func(part *jsonschema.Schema) []string {
		if part.Types == nil {
			return nil
		}
		return part.Types.ToStrings()
	})
	slices.Sort(types)
	return slices.Compact(types)
}

// values returns, as JSON, those that every const and enum allows, or nil if there is none of those.
func (s shape) values() (allowed []string) {
	narrow := func(values ...any) {
		texts := []string{}
		for _, value := range values {
			text, _ := json.Marshal(value) // which was read from JSON
			if allowed == nil || slices.Contains(allowed, string(text)) {
				texts = append(texts, string(text))
			}
		}
		allowed = texts
	}
	for _, part := range s {
		if part.Const != nil {
			narrow(*part.Const)
		}
		if part.Enum != nil {
			narrow(part.Enum.Values...)
		}
	}
	return allowed
}

// demands are the rules that either hold or not, in words.
func (s shape) demands() []string {
	return all(s, func(part *jsonschema.Schema) (demands []string) {
		for _, name := range part.Required {
			demands = append(demands, "requires the field "+name)
		}
		if part.AdditionalProperties == false {
			demands = append(demands, "refuses unknown fields")
		}
		if part.Bool != nil && !*part.Bool {
			demands = append(demands, "refuses every value")
		}
		if part.Pattern != nil {
			demands = append(demands, "must match "+part.Pattern.String())
		}
		if part.Format != nil {
			demands = append(demands, "must have the format "+part.Format.Name)
		}
		if part.MultipleOf != nil {
			demands = append(demands, "must be a multiple of "+part.MultipleOf.RatString())
		}
		return demands
	})
}

// bounds has each upper bound, and each lower one negated, so that a smaller number is always stricter.
func (s shape) bounds() map[string]*big.Rat {
	bounds := map[string]*big.Rat{}
	for _, part := range s {
		found := map[string]*big.Rat{"maximum": part.Maximum, "exclusiveMaximum": part.ExclusiveMaximum}
		for name, bound := range map[string]*big.Rat{"minimum": part.Minimum, "exclusiveMinimum": part.ExclusiveMinimum} {
			if bound != nil {
				found[name] = new(big.Rat).Neg(bound)
			}
		}
		for name, bound := range map[string]*int{"maxLength": part.MaxLength, "maxItems": part.MaxItems, "minLength": part.MinLength, "minItems": part.MinItems} {
			if bound != nil && name[:3] == "max" {
				found[name] = big.NewRat(int64(*bound), 1)
			} else if bound != nil {
				found[name] = big.NewRat(-int64(*bound), 1)
			}
		}
		for name, bound := range found {
			if bound != nil && (bounds[name] == nil || bound.Cmp(bounds[name]) < 0) {
				bounds[name] = bound
			}
		}
	}
	return bounds
}

// below has the subschemas that are compared in order, by what they add to a path.
func (s shape) below() map[string][]*jsonschema.Schema {
	below := map[string][]*jsonschema.Schema{}
	for _, part := range s {
		items, _ := part.Items.(*jsonschema.Schema)
		others, _ := part.AdditionalProperties.(*jsonschema.Schema)
		for step, found := range map[string][]*jsonschema.Schema{
			"[]": slices.Concat(part.PrefixItems, some(items), some(part.Items2020)), ".*": some(others), choices: slices.Concat(part.AnyOf, part.OneOf),
			" (if)": some(part.If), " (then)": some(part.Then), " (else)": some(part.Else), " (not)": some(part.Not),
		} {
			below[step] = append(below[step], found...)
		}
	}
	return below
}

const choices = " (one choice)"
