package config

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"tallyline/schemas/measure"
)

// Aggregation is the name of a measure.Aggregation.
type Aggregation string

// The aggregations.
const (
	Count       Aggregation = "COUNT"
	Sum         Aggregation = "SUM"
	Min         Aggregation = "MIN"
	Max         Aggregation = "MAX"
	Avg         Aggregation = "AVG"
	Latest      Aggregation = "LATEST"
	UniqueCount Aggregation = "UNIQUE_COUNT"
)

// UnmarshalYAML accepts any letter case.
func (a *Aggregation) UnmarshalYAML(node *yaml.Node) error {
	*a = Aggregation(strings.ToUpper(node.Value))
	if measure.Named(string(*a)) == nil {
		known := strings.Join(measure.Names(measure.Any), ", ")
		return errorAt(node, "aggregation %q is not one of %s", node.Value, known)
	}
	return nil
}

// Numeric reports whether the aggregation reads its value as a number.
func (a Aggregation) Numeric() bool { return a != Count && a != UniqueCount }

// MaxGroupBy is the most groupBy keys that a meter may have.
const MaxGroupBy = 32

// Meter counts or measures the events of one type. Top, Detail and the fields that JSON leaves out
// do not change its numbers, and so not its digest.
type Meter struct {
	Slug          string          `yaml:"slug"`
	EventType     string          `yaml:"eventType"`
	Aggregation   Aggregation     `yaml:"aggregation"`
	ValueProperty Path            `yaml:"valueProperty" json:",omitempty"`
	EventFrom     Time            `yaml:"eventFrom" json:",omitempty"`
	EventTo       Time            `yaml:"eventTo" json:",omitempty"`
	Filter        []Condition     `yaml:"filter" json:",omitempty"`
	GroupBy       map[string]Path `yaml:"groupBy" json:",omitempty"`

	Name        string          `yaml:"name" json:"-"`
	Description string          `yaml:"description" json:"-"`
	WindowSize  string          `yaml:"windowSize" json:"-"` // OpenMeter's; the top-level window applies
	Top         *Top            `yaml:"top" json:",omitempty"`
	Detail      map[string]Path `yaml:"detail" json:",omitempty"`
}

// Measure returns the meter's aggregation. It searches by name, so a loop over events keeps the result.
func (m *Meter) Measure() *measure.Aggregation { return measure.Named(string(m.Aggregation)) }

// Dimensions returns the groupBy keys, sorted.
func (m *Meter) Dimensions() []string { return slices.Sorted(maps.Keys(m.GroupBy)) }

// Details returns the detail keys, sorted.
func (m *Meter) Details() []string { return slices.Sorted(maps.Keys(m.Detail)) }

// Extras digests what the meter keeps beside its numbers.
func (m *Meter) Extras() string { return digest(Meter{Top: m.Top, Detail: m.Detail}) }

// MaxTop is the longest top list.
const MaxTop = 10_000

// Top asks for the N values of a groupBy key, or of tenant_id, that have the most in each window.
type Top struct {
	By string `yaml:"by"`
	N  int    `yaml:"n"`
}

// Condition holds when all of its operators do.
type Condition struct {
	Property Path      `yaml:"property"`
	Eq       *Operand  `yaml:"eq" json:",omitempty"`
	Ne       *Operand  `yaml:"ne" json:",omitempty"`
	Lt       *Operand  `yaml:"lt" json:",omitempty"`
	Le       *Operand  `yaml:"le" json:",omitempty"`
	Gt       *Operand  `yaml:"gt" json:",omitempty"`
	Ge       *Operand  `yaml:"ge" json:",omitempty"`
	In       []Operand `yaml:"in" json:",omitempty"`
	NotIn    []Operand `yaml:"notIn" json:",omitempty"`
	Exists   *bool     `yaml:"exists" json:",omitempty"`
}

// Operands returns every value that the condition compares with.
func (c *Condition) Operands() []*Operand {
	operands := []*Operand{c.Eq, c.Ne, c.Lt, c.Le, c.Gt, c.Ge}
	for _, list := range [][]Operand{c.In, c.NotIn} {
		for i := range list {
			operands = append(operands, &list[i])
		}
	}
	return slices.DeleteFunc(operands, func(operand *Operand) bool { return operand == nil })
}

// Operand is what a property is compared with. YAML numbers compare as numbers, times as instants,
// true and false in any letter case, and all else as text.
type Operand struct {
	Text    string
	Number  *Number `json:",omitempty"`
	Boolean bool    `json:",omitempty"`
	// Time is part of the meter's definition, so days that compared a time as text are stale.
	Time bool `json:",omitempty"`
}

// UnmarshalYAML keeps the scalar's digits as they were written.
func (o *Operand) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return errorAt(node, "a filter compares with one value; use in or notIn for a list")
	}
	*o = Operand{Text: node.Value, Boolean: node.Tag == "!!bool"}
	if node.Tag == "!!int" || node.Tag == "!!float" {
		o.Number = new(Number)
		return o.Number.UnmarshalYAML(node)
	}
	return nil
}
