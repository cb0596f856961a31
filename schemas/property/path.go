// Package property names the parts of a record: $.dimensions.region, $['unit price'], $.items[0].
package property

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Path is the steps from a record to one of its properties. An array index is its decimal text.
// A dot in a name is a step too, so that a column "dimensions.region" is the nested property.
type Path []string

// expression finds what would make a formula pass for one odd name: a second $, or an operator
// between spaces.
var expression = regexp.MustCompile(`\$|[\s\pZ][-+*/%^<>=!&|?:~×÷−–]+([\s\pZ]|$)`)

func notAPath(text string) error {
	return fmt.Errorf("property %q has a second $ or an operator, but a property is one path and computes nothing; "+
		"if that is part of a name, quote it like $['price - net'] or $.a['$b']", text)
}

// Parse reads the dotted and bracketed subset of JSONPath.
func Parse(text string) (Path, error) {
	fail := func(cause string) (Path, error) {
		return nil, fmt.Errorf("property %q %s; write it like $.dimensions.region or $['unit price']", text, cause)
	}
	rest, ok := strings.CutPrefix(text, "$")
	if !ok {
		return fail("does not start with $")
	}
	var path Path
	for rest != "" {
		var name string
		switch {
		case rest[0] == '.':
			end := strings.IndexAny(rest[1:]+".", ".[") + 1
			name, rest = rest[1:end], rest[end:]
			if name == "*" {
				return fail("has a wildcard")
			}
			if expression.MatchString(name) {
				return nil, notAPath(text)
			}
		case strings.HasPrefix(rest, "['"), strings.HasPrefix(rest, `["`):
			name, rest, ok = strings.Cut(rest[2:], rest[1:2]+"]")
		case rest[0] == '[':
			name, rest, ok = strings.Cut(rest[1:], "]")
			ok = ok && strings.Trim(name, "0123456789") == ""
		case expression.MatchString(rest):
			return nil, notAPath(text)
		default:
			ok = false
		}
		if !ok || name == "" {
			return fail("is malformed")
		}
		path = append(path, Named(name)...)
	}
	if len(path) == 0 {
		return fail("names the whole record")
	}
	return path, nil
}

// Named returns the path of a top-level key or column.
func Named(name string) Path { return strings.Split(name, ".") }

// Name returns the key or column name that the path reads.
func (p Path) Name() string { return strings.Join(p, ".") }

// Equal reports whether two paths name one property.
func (p Path) Equal(other Path) bool { return slices.Equal(p, other) }

// String spells the path as Parse reads it.
func (p Path) String() string {
	if slices.Contains(p, "") { // a name such as "No." has no spelling step by step
		return "$" + spellStep(p.Name())
	}
	text := "$"
	for _, step := range p {
		text += spellStep(step)
	}
	return text
}

func spellStep(step string) string {
	switch {
	case step != "" && !strings.ContainsAny(step, " .[]'\"*#:,{}") && !expression.MatchString(step):
		return "." + step
	case strings.Contains(step, "']"):
		return `["` + step + `"]`
	}
	return "['" + step + "']"
}

var separators = strings.NewReplacer(" ", "", "_", "", "-", "", ".", "")

// Fold reduces a name to what its spellings in a header share: "Tenant ID" folds like tenant_id.
func Fold(name string) string { return separators.Replace(strings.ToLower(strings.TrimSpace(name))) }
