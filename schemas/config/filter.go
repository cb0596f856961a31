package config

import (
	"math"
	"regexp"
	"slices"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/instant"
)

// Span returns the times of the events that the meter takes.
func (m *Meter) Span() calendar.Span {
	span := calendar.Span{From: int64(m.EventFrom), To: int64(m.EventTo)}
	if m.EventTo == 0 {
		span.To = math.MaxInt64
	}
	return span
}

// Properties returns those that decide whether the meter counts an event of its type.
func (m *Meter) Properties() []Path {
	var paths []Path
	if m.ValueProperty != nil {
		paths = append(paths, m.ValueProperty)
	}
	for i := range m.Filter {
		paths = append(paths, m.Filter[i].Property)
	}
	return paths
}

var (
	dateAlone    = regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)
	dateAndClock = regexp.MustCompile(`^\d{4}-\d\d-\d\d[Tt ]\d\d?:\d\d`)
)

// times marks the operands of a condition that compare as instants. A date alone does so only in a
// bound: one that must be equal is mostly a label, such as the version of an API.
func (v *validator) times(c *Condition, place string) {
	bounds := []*Operand{c.Lt, c.Le, c.Gt, c.Ge}
	parser := instant.Parser{Zone: time.UTC}
	for _, operand := range c.Operands() {
		_, err := parser.Parse([]byte(operand.Text))
		switch {
		case dateAndClock.MatchString(operand.Text):
			v.require(err == nil, place,
				"%q is not a time from 2000 to 2199, such as 2026-03-12T12:00:00Z", operand.Text)
			operand.Time = true
		case dateAlone.MatchString(operand.Text):
			operand.Time = err == nil && slices.Contains(bounds, operand)
		}
	}
}
