package contract

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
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
	s = append(s, schema).with(schema.Ref).with(schema.RecursiveRef)
	if schema.DynamicRef != nil {
		s = s.with(schema.DynamicRef.Ref)
	}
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

// types returns those that every part allows.
func (s shape) types() []string {
	types := all(s, func(part *jsonschema.Schema) []string {
		if part.Types == nil {
			return nil
		}
		return part.Types.ToStrings()
	})
	for _, part := range s {
		if part.Types != nil {
			allowed := part.Types.ToStrings()
			types = slices.DeleteFunc(types, func(name string) bool {
				return !slices.Contains(allowed, name) && (name != "integer" || !slices.Contains(allowed, "number"))
			})
		}
	}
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
	return all(s, func(part *jsonschema.Schema) []string {
		demands := requirements(part)
		tuple, _ := part.Items.([]*jsonschema.Schema)
		for what, refused := range map[string]bool{
			"unknown fields": part.AdditionalProperties == false,
			fmt.Sprint("items past number ", len(tuple)): part.AdditionalItems == false && tuple != nil,
			"repeated items":                    part.UniqueItems,
			"a value that fits several choices": len(part.OneOf) > 1,
			"every value":                       part.Bool != nil && !*part.Bool,
		} {
			if refused {
				demands = append(demands, "refuses "+what)
			}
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

// requirements are the fields that a schema demands, in words.
func requirements(part *jsonschema.Schema) (demands []string) {
	for _, name := range part.Required {
		demands = append(demands, "requires the field "+name)
	}
	needs := map[string][]string{}
	maps.Copy(needs, part.DependentRequired)
	for name, dependency := range part.Dependencies {
		others, _ := dependency.([]string)
		needs[name] = slices.Concat(needs[name], others)
	}
	for name, others := range needs {
		for _, other := range others {
			demands = append(demands, "requires the field "+other+" with "+name)
		}
	}
	return demands
}

// bounds has each upper bound, and each lower one negated, so that a smaller number is always stricter.
func (s shape) bounds() map[string]*big.Rat {
	bounds := map[string]*big.Rat{}
	for _, part := range s {
		for name, bound := range boundsOf(part) {
			if bound != nil && (bounds[name] == nil || bound.Cmp(bounds[name]) < 0) {
				bounds[name] = bound
			}
		}
	}
	return bounds
}

// boundsOf has nil for a bound that the schema lacks.
func boundsOf(part *jsonschema.Schema) map[string]*big.Rat {
	count := func(bound *int) *big.Rat {
		if bound == nil {
			return nil
		}
		return big.NewRat(int64(*bound), 1)
	}
	negated := func(bound *big.Rat) *big.Rat {
		if bound == nil {
			return nil
		}
		return new(big.Rat).Neg(bound)
	}
	minContains := part.MinContains
	if minContains == nil && part.Contains != nil {
		minContains = new(1)
	}
	return map[string]*big.Rat{
		"maximum":          part.Maximum,
		"exclusiveMaximum": part.ExclusiveMaximum,
		"maxLength":        count(part.MaxLength),
		"maxItems":         count(part.MaxItems),
		"maxProperties":    count(part.MaxProperties),
		"maxContains":      count(part.MaxContains),
		"minimum":          negated(part.Minimum),
		"exclusiveMinimum": negated(part.ExclusiveMinimum),
		"minLength":        negated(count(part.MinLength)),
		"minItems":         negated(count(part.MinItems)),
		"minProperties":    negated(count(part.MinProperties)),
		"minContains":      negated(count(minContains)),
	}
}

// choices has each anyOf and oneOf.
func (s shape) choices() [][]*jsonschema.Schema {
	lists := all(s, func(part *jsonschema.Schema) [][]*jsonschema.Schema {
		return [][]*jsonschema.Schema{part.AnyOf, part.OneOf}
	})
	return slices.DeleteFunc(lists, func(list []*jsonschema.Schema) bool { return len(list) == 0 })
}

// step leads to a subschema.
type step struct {
	name     string // what it adds to a path
	declares bool   // like a property, it may not go
	bothWays bool   // the whole may allow less when the subschema matches more
}

// below has the subschemas that are compared in order.
func (s shape) below() map[step][]*jsonschema.Schema {
	below := map[step][]*jsonschema.Schema{}
	add := func(at step, schema *jsonschema.Schema) {
		if schema != nil {
			below[at] = append(below[at], schema)
		}
	}
	for _, part := range s {
		items, _ := part.Items.(*jsonschema.Schema)
		tuple, _ := part.Items.([]*jsonschema.Schema)
		otherItems, _ := part.AdditionalItems.(*jsonschema.Schema)
		others, _ := part.AdditionalProperties.(*jsonschema.Schema)
		for name, schema := range map[string]*jsonschema.Schema{
			"[]":                       cmp.Or(items, part.Items2020, otherItems),
			".*":                       others,
			" (then)":                  part.Then,
			" (else)":                  part.Else,
			" (propertyNames)":         part.PropertyNames,
			" (unevaluatedProperties)": part.UnevaluatedProperties,
			" (unevaluatedItems)":      part.UnevaluatedItems,
		} {
			add(step{name: name}, schema)
		}
		add(step{name: " (if)", bothWays: true}, part.If)
		add(step{name: " (not)", bothWays: true}, part.Not)
		add(step{name: " (contains)", bothWays: part.MaxContains != nil}, part.Contains)
		for i, schema := range slices.Concat(part.PrefixItems, tuple) {
			add(step{name: fmt.Sprintf("[%d]", i), declares: true}, schema)
		}
		for pattern, schema := range part.PatternProperties {
			add(step{name: "./" + pattern.String() + "/", declares: true}, schema)
		}
		for name, schema := range part.DependentSchemas {
			add(step{name: " (with " + name + ")"}, schema)
		}
		for name, dependency := range part.Dependencies {
			schema, _ := dependency.(*jsonschema.Schema)
			add(step{name: " (with " + name + ")"}, schema)
		}
	}
	return below
}
