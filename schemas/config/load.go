package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"tallyline/schemas/decimal"
)

// Error lists all that is wrong with a config file.
type Error struct {
	Path     string
	Problems []string // each begins with its line, where it has one
}

func (e *Error) Error() string { return e.Path + ": " + strings.Join(e.Problems, "\n"+e.Path+": ") }

// Load reads the config file at path.
func Load(path string) (*Config, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		problem := "no such file; name one with --config, or start one with: tallyline init FILE > " + path
		return nil, &Error{path, []string{problem}}
	}
	if err != nil {
		return nil, &Error{path, []string{err.Error()}}
	}
	return Parse(path, text)
}

// defaults returns the config of an empty file.
func defaults() *Config {
	return &Config{
		Window:          Duration(time.Minute),
		AllowedLateness: Duration(3 * time.Minute),
		Timezone:        "UTC",
		Dedup:           Dedup{FastHorizon: Duration(time.Hour), FinalHorizon: Duration(35 * day)},
		Reconcile:       Reconcile{Tolerance: Number{decimal.FromInt(5).Div(100)}, MinEvents: 100},
	}
}

// Parse reads a config. Its errors are an *Error that carries path.
func Parse(path string, text []byte) (*Config, error) {
	c := defaults()
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return nil, &Error{path, []string{explainSyntax(err, text)}}
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(c); err != nil && !errors.Is(err, io.EOF) {
		return nil, &Error{path, explain(err)}
	}
	v := validator{root: &root}
	var second yaml.Node
	if err := decoder.Decode(&second); err != nil && !errors.Is(err, io.EOF) {
		v.problems = append(v.problems, explainSyntax(err, text))
	} else if err == nil && second.Content[0].Tag != "!!null" {
		problem := fmt.Sprintf("line %d: a config is one YAML document; remove this ---", second.Line)
		v.problems = append(v.problems, problem)
	}
	v.validate(c)
	if len(v.problems) > 0 {
		return nil, &Error{path, v.problems}
	}
	return c, nil
}

// errorAt returns an error that lets the decoder go on and find the others.
func errorAt(node *yaml.Node, format string, args ...any) error {
	return &yaml.TypeError{Errors: []string{fmt.Sprintf("line %d: ", node.Line) + fmt.Sprintf(format, args...)}}
}

var (
	unknownKey = regexp.MustCompile(`field (.*) not found in type \S+$`)
	wrongShape = regexp.MustCompile(`cannot unmarshal (.*) into (\S+)$`)
	yamlKinds  = strings.NewReplacer(
		"!!map", "keys and values",
		"!!seq", "a list",
		"!!str ", "", "!!int ", "", "!!float ", "", "!!bool ", "",
	)
)

// explainSyntax points out a tab or a no-break space near the fault, because editors hide them.
func explainSyntax(err error, text []byte) string {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	lines := strings.Split(string(text), "\n")
	var number int
	if _, err := fmt.Sscanf(problem, "line %d:", &number); err != nil || number < 1 || number > len(lines) {
		return problem
	}
	// The parser often notices such a space only on the line after it.
	for _, line := range lines[max(number-2, 0):number] {
		if strings.ContainsAny(line, "\t\u00a0") {
			return fmt.Sprintf("%s; use plain spaces in %.80q", problem, line)
		}
	}
	return problem
}

// explain rewords the decoder's errors, which speak of Go types.
func explain(err error) []string {
	var typeErr *yaml.TypeError
	if !errors.As(err, &typeErr) {
		return []string{strings.TrimPrefix(err.Error(), "yaml: ")}
	}
	var problems []string
	for _, problem := range typeErr.Errors {
		problem = unknownKey.ReplaceAllString(problem, `unknown key "$1"`)
		if match := wrongShape.FindStringSubmatch(problem); match != nil {
			want := "a single " + match[2]
			if strings.HasPrefix(match[2], "[]") {
				want = "a list"
			} else if strings.ContainsAny(match[2], ".[") {
				want = "keys and values"
			}
			found := yamlKinds.Replace(match[1])
			problem = strings.TrimSuffix(problem, match[0]) + "expected " + want + ", found " + found
		}
		problems = append(problems, problem)
	}
	return problems
}

// lineOf returns the line of the deepest node that exists along the keys and list indexes.
func lineOf(node *yaml.Node, steps []string) int {
	if node.Kind == yaml.DocumentNode {
		return lineOf(node.Content[0], steps)
	}
	for i, child := range node.Content {
		switch {
		case len(steps) == 0:
		case node.Kind == yaml.SequenceNode && steps[0] == strconv.Itoa(i):
			return lineOf(child, steps[1:])
		case node.Kind == yaml.MappingNode && i%2 == 0 && child.Value == steps[0]:
			return lineOf(node.Content[i+1], steps[1:])
		}
	}
	return max(node.Line, 1)
}
