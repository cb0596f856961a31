package measure

import "tallyline/schemas/decimal"

// Sample is the part of a state that an aggregation adds or keeps.
type Sample struct {
	Number decimal.Sum
	At     int64 // if the aggregation is Timed, when the event with that number occurred
}

// State is what some events come to, in a form that still merges. The zero value has no events.
type State struct {
	Events int64
	Sample
}

var oneMember = decimal.SumOf(decimal.FromInt(1))

// CountMember notes a distinct value that the state has not had. The caller keeps the set of them.
func (s *State) CountMember() { s.Number = s.Number.Add(oneMember) }

// Number returns what an event's value, as decode packs it, brings to a Numeric aggregation.
func (a *Aggregation) Number(value []byte) decimal.Decimal {
	if a.fold != nil {
		return a.fold(decimal.FromBytes(value))
	}
	return decimal.FromBytes(value)
}

// Fold adds one event to a state, given its value as decode packs it. It counts no member.
func (a *Aggregation) Fold(s *State, value []byte, occurred int64) {
	if !a.Numeric() {
		s.Events++
		return
	}
	// This runs for every event, so it repeats a little of Number and Merge to save two calls.
	number := decimal.FromBytes(value)
	if a.fold != nil {
		number = a.fold(number)
	}
	one := Sample{Number: decimal.SumOf(number)}
	if a.Timed() {
		one.At = occurred
	}
	if a.merge.prefers == nil {
		s.Number = s.Number.Add(one.Number)
	} else if s.Events == 0 || a.merge.prefers(one, s.Sample) {
		s.Sample = one
	}
	s.Events++
}

// Merge adds the events of another state to s.
func (a *Aggregation) Merge(s, other *State) {
	switch {
	case other.Events == 0:
	case a.merge.prefers == nil:
		s.Number = s.Number.Add(other.Number)
	case s.Events == 0 || a.merge.prefers(other.Sample, s.Sample):
		s.Sample = other.Sample
	}
	s.Events += other.Events
}

// Result returns the value of a state, which is zero for no events, and false if a sum has overflowed.
func (a *Aggregation) Result(s *State) (decimal.Decimal, bool) {
	if s.Events == 0 {
		return decimal.Decimal{}, true
	}
	number, fits := s.Number.Decimal()
	if fits && a.result != nil {
		number = a.result(number, s.Events)
	}
	return number, fits
}

// Value is Result, with nil for an overflow.
func (a *Aggregation) Value(s *State) *decimal.Decimal {
	if value, fits := a.Result(s); fits {
		return &value
	}
	return nil
}
