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

// UnmarshalYAML accepts any letter case.
func (a *Aggregation) UnmarshalYAML(node *yaml.Node) error {
	*a = Aggregation(strings.ToUpper(node.Value))
	if measure.Named(string(*a)) == nil {
		known := strings.Join(measure.Names(measure.Any), ", ")
		return errorAt(node, "aggregation %q is not one of %s", node.Value, known)
	}
	return nil
}

// MaxGroupBy is the most groupBy keys that a meter may have.
const MaxGroupBy = 32

// Meter counts or measures the events of one type. Top, Detail and the fields that JSON leaves out
// do not change its numbers, and so not its digest.
type Meter struct {
	// Slug is the unique name of the meter, as in the `meter` column. Required.
	Slug string `yaml:"slug"`
	// EventType is the `event_type` to take. Required.
	EventType string `yaml:"eventType"`
	// Aggregation says how events combine into a value, such as COUNT or SUM, in any letter case.
	// Required.
	Aggregation Aggregation `yaml:"aggregation"`
	// ValueProperty is the property to aggregate. Required, except that COUNT takes none.
	ValueProperty Path `yaml:"valueProperty" json:",omitempty"`
	// EventFrom leaves out events that occurred before this time, which is in UTC unless it has an
	// offset.
	EventFrom Time `yaml:"eventFrom" json:",omitempty"`
	// EventTo leaves out events that occurred at or after this time.
	EventTo Time `yaml:"eventTo" json:",omitempty"`
	// Filter lists conditions that must all hold. A condition has a property and one or more
	// operators.
	Filter []Condition `yaml:"filter" json:",omitempty"`
	// GroupBy maps names to properties. Values are grouped as text, and absent ones as `null`.
	GroupBy map[string]Path `yaml:"groupBy" json:",omitempty"`

	// Name is for readers of the file.
	Name string `yaml:"name" json:"-"`
	// Description is for readers of the file.
	Description string `yaml:"description" json:"-"`
	// WindowSize is accepted from OpenMeter's configs, and ignored. The top-level `window` applies.
	WindowSize string `yaml:"windowSize" json:"-"`
	// Top keeps the largest keys of each window and unit, over all tenants and other dimensions, in
	// the view `top_by_window`. Ties go by key, with `null` last.
	Top *Top `yaml:"top" json:",omitempty"`
	// Detail maps names to properties that have too many values to group by. They are kept for each
	// counted event, in the view `event_detail`.
	Detail map[string]Path `yaml:"detail" json:",omitempty"`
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
	// By is the key to rank: a `groupBy` name, or `tenant_id`.
	By string `yaml:"by"`
	// N is the length of the list.
	N int `yaml:"n"`
}

// Condition holds when all of its operators do.
type Condition struct {
	// Property is the property to test.
	Property Path `yaml:"property"`
	// Eq requires this value.
	Eq *Operand `yaml:"eq" json:",omitempty"`
	// Ne requires another value.
	Ne *Operand `yaml:"ne" json:",omitempty"`
	// Lt requires a smaller value.
	Lt *Operand `yaml:"lt" json:",omitempty"`
	// Le requires this value or a smaller one.
	Le *Operand `yaml:"le" json:",omitempty"`
	// Gt requires a larger value.
	Gt *Operand `yaml:"gt" json:",omitempty"`
	// Ge requires this value or a larger one.
	Ge *Operand `yaml:"ge" json:",omitempty"`
	// In requires one of these values.
	In []Operand `yaml:"in" json:",omitempty"`
	// NotIn requires a value other than these.
	NotIn []Operand `yaml:"notIn" json:",omitempty"`
	// Exists requires the property to be present (`true`) or absent (`false`).
	Exists *bool `yaml:"exists" json:",omitempty"`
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
