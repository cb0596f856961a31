// Package contract finds the changes to an event's JSON Schema that break its producers or its meters.
package contract

import (
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Compare returns the incompatible changes from the schema in one file to that in another.
func Compare(oldPath, newPath string) ([]string, error) {
	var schemas [2]*jsonschema.Schema
	for i, path := range []string{oldPath, newPath} {
		var err error
		if schemas[i], err = jsonschema.NewCompiler().Compile(path); err != nil { // which loads local files only
			return nil, fmt.Errorf("%s is not a JSON Schema: %w", path, err)
		}
	}
	c := comparison{open: map[[2]*jsonschema.Schema]bool{}}
	c.compare("$", schemas[0], schemas[1])
	slices.Sort(c.breaks)
	return slices.Compact(c.breaks), nil
}

// shape is a schema together with all that it refers to or must also meet.
type shape []*jsonschema.Schema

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

func (s shape) properties() map[string]*jsonschema.Schema {
	properties := map[string]*jsonschema.Schema{}
	for _, part := range slices.Backward(s) {
		maps.Copy(properties, part.Properties)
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

func (s shape) values() []string {
	return all(s, func(part *jsonschema.Schema) (values []string) {
		if part.Const != nil {
			values = append(values, fmt.Sprintf("%#v", *part.Const))
		}
		for i := 0; part.Enum != nil && i < len(part.Enum.Values); i++ {
			values = append(values, fmt.Sprintf("%#v", part.Enum.Values[i]))
		}
		return values
	})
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

type comparison struct {
	open   map[[2]*jsonschema.Schema]bool // a schema may refer to itself
	breaks []string
}

func (c *comparison) note(path, format string, args ...any) {
	c.breaks = append(c.breaks, path+" "+fmt.Sprintf(format, args...))
}

func (c *comparison) compare(path string, oldSchema, newSchema *jsonschema.Schema) {
	pair := [2]*jsonschema.Schema{oldSchema, newSchema}
	if c.open[pair] {
		return
	}
	c.open[pair] = true
	defer delete(c.open, pair)
	before, after := shape{}.with(oldSchema), shape{}.with(newSchema)
	c.compareRules(path, before, after)
	kept := after.properties()
	for name, property := range before.properties() {
		if kept[name] == nil {
			c.note(path+"."+name, "was removed or renamed")
		} else {
			c.compare(path+"."+name, property, kept[name])
		}
	}
	now := after.below()
	for step, was := range before.below() {
		if step == choices && len(was) > 0 && len(now[step]) > 0 {
			c.compareChoices(path, was, now[step])
			continue
		}
		for i, schema := range now[step] {
			if i < len(was) {
				c.compare(path+step, was[i], schema)
			} else {
				c.note(path+step, "has a new rule")
			}
		}
	}
}

// compareChoices asks that each old choice is still one of the new, in any order.
func (c *comparison) compareChoices(path string, was, now []*jsonschema.Schema) {
	for i, choice := range was {
		if !slices.ContainsFunc(now, func(other *jsonschema.Schema) bool {
			trial := comparison{open: c.open}
			trial.compare(path, choice, other)
			return len(trial.breaks) == 0
		}) {
			c.note(path, "no longer allows choice %d of its anyOf or oneOf", i+1)
		}
	}
}

func (c *comparison) compareRules(path string, before, after shape) {
	if was, is := before.types(), after.types(); !slices.Equal(was, is) {
		c.note(path, "changed its type from %v to %v", was, is)
	}
	for _, demand := range after.demands() {
		if !slices.Contains(before.demands(), demand) {
			c.note(path, "now %s", demand)
		}
	}
	was, is := before.values(), after.values()
	if len(was) == 0 && len(is) > 0 {
		c.note(path, "now allows only %v", is)
	}
	for _, value := range was {
		if len(is) > 0 && !slices.Contains(is, value) {
			c.note(path, "no longer allows %s", value)
		}
	}
	for name, bound := range after.bounds() {
		if old := before.bounds()[name]; old == nil || bound.Cmp(old) < 0 {
			c.note(path, "has a stricter %s", name)
		}
	}
}
