// Package contract finds the changes to an event's JSON Schema that break its producers or its meters.
package contract

import (
	"fmt"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Compare returns the incompatible changes from the schema in one file to that in another.
func Compare(oldPath, newPath string) ([]string, error) {
	var schemas [2]*jsonschema.Schema
	for i, path := range []string{oldPath, newPath} {
		compiler := jsonschema.NewCompiler()
		compiler.AssertFormat() // or it drops the keyword in later drafts
		var err error
		if schemas[i], err = compiler.Compile(path); err != nil { // which loads local files only
			return nil, fmt.Errorf("%s is not a JSON Schema: %w", path, err)
		}
	}
	c := comparison{open: map[[2]string]bool{}}
	c.compare("$", shapeOf(schemas[0]), shapeOf(schemas[1]))
	slices.Sort(c.breaks)
	return slices.Compact(c.breaks), nil
}

type comparison struct {
	open   map[[2]string]bool // a schema may refer to itself
	breaks []string
}

func (c *comparison) note(path, format string, args ...any) {
	c.breaks = append(c.breaks, path+" "+fmt.Sprintf(format, args...))
}

func (c *comparison) compare(path string, before, after shape) {
	pair := [2]string{before.locations(), after.locations()}
	if c.open[pair] {
		return
	}
	c.open[pair] = true
	defer delete(c.open, pair)
	c.compareRules(path, before, after)
	kept := after.properties()
	for name, property := range before.properties() {
		if kept[name] == nil {
			c.note(path+"."+name, "was removed or renamed")
		} else {
			c.compare(path+"."+name, property, kept[name])
		}
	}
	for _, now := range after.choices() {
		c.compareChoices(path, before.choices(), now)
	}
	c.compareBelow(path, before.below(), after.below())
}

// compareBelow compares subschemas in order.
func (c *comparison) compareBelow(path string, was, now map[step][]*jsonschema.Schema) {
	for at, schemas := range now {
		for i, schema := range schemas {
			if i >= len(was[at]) {
				c.note(path+at.name, "has a new rule")
				continue
			}
			old := shapeOf(was[at][i])
			c.compare(path+at.name, old, shapeOf(schema))
			if at.bothWays && !c.allows(shapeOf(schema), old) {
				c.note(path+at.name, "matches more, so the schema may allow less")
			}
		}
	}
	for at := range was {
		if at.declares && now[at] == nil {
			c.note(path+at.name, "was removed or renamed")
		}
	}
}

// allows reports whether nothing breaks from one shape to another.
func (c *comparison) allows(before, after shape) bool {
	trial := comparison{open: c.open}
	trial.compare("", before, after)
	return len(trial.breaks) == 0
}

// compareChoices asks that each choice of some old list is still one of the new, in any order.
func (c *comparison) compareChoices(path string, lists [][]*jsonschema.Schema, now []*jsonschema.Schema) {
	if len(lists) == 0 {
		c.note(path, "has a new anyOf or oneOf")
		return
	}
	lost := make([][]int, len(lists))
	for list, was := range lists {
		for i, choice := range was {
			allows := func(other *jsonschema.Schema) bool { return c.allows(shapeOf(choice), shapeOf(other)) }
			if !slices.ContainsFunc(now, allows) {
				lost[list] = append(lost[list], i+1)
			}
		}
	}
	for _, choice := range slices.MinFunc(lost, func(a, b []int) int { return len(a) - len(b) }) {
		c.note(path, "no longer allows choice %d of its anyOf or oneOf", choice)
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
	if was == nil && is != nil {
		c.note(path, "now allows only %v", is)
	}
	for _, value := range was {
		if is != nil && !slices.Contains(is, value) {
			c.note(path, "no longer allows %s", value)
		}
	}
	for name, bound := range after.bounds() {
		if old := before.bounds()[name]; old == nil || bound.Cmp(old) < 0 {
			c.note(path, "has a stricter %s", name)
		}
	}
}
