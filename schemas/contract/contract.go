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
		var err error
		if schemas[i], err = jsonschema.NewCompiler().Compile(path); err != nil { // which loads local files only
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
	now := after.below()
	for step, was := range before.below() {
		if step == choices && len(was) > 0 && len(now[step]) > 0 {
			c.compareChoices(path, was, now[step])
			continue
		}
		for i, schema := range now[step] {
			if i < len(was) {
				c.compare(path+step, shapeOf(was[i]), shapeOf(schema))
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
			trial.compare(path, shapeOf(choice), shapeOf(other))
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
