package measure

import "tallyline/schemas/decimal"

// Total is a state together with its members, for a caller that gathers one value over any range.
type Total struct {
	aggregation *Aggregation
	state       State
	members     map[string]bool
}

// NewTotal returns a total without events.
func (a *Aggregation) NewTotal() *Total { return &Total{aggregation: a, members: map[string]bool{}} }

// Add takes one event, with its value as decode packs it.
func (t *Total) Add(value []byte, occurred int64) {
	t.aggregation.Fold(&t.state, value, occurred)
	if t.aggregation.Distinct() {
		t.AddMember(string(value))
	}
}

// Merge takes what some events come to. If the aggregation is Distinct, AddMember takes their values.
func (t *Total) Merge(other State) {
	if t.aggregation.Distinct() {
		other.Sample = Sample{}
	}
	t.aggregation.Merge(&t.state, &other)
}

// AddMember takes a value of a Distinct aggregation.
func (t *Total) AddMember(member string) {
	if !t.members[member] {
		t.members[member] = true
		t.state.CountMember()
	}
}

// Value returns the result, zero if there are no events, or nil if a sum has overflowed.
func (t *Total) Value() *decimal.Decimal { return t.aggregation.Value(&t.state) }

// Events returns the number of events behind the value.
func (t *Total) Events() int64 { return t.state.Events }
