package calendar

import (
	"cmp"
	"math"
	"slices"
)

// Spans is a set of instants: spans in order, none of which is empty or touches another.
type Spans []Span

// Union returns the instants that any of the spans holds.
func Union(spans ...Span) Spans {
	var union Spans
	byStart := func(a, b Span) int { return cmp.Compare(a.From, b.From) }
	for _, span := range slices.SortedFunc(slices.Values(spans), byStart) {
		switch last := len(union) - 1; {
		case span.Empty():
		case last >= 0 && span.From <= union[last].To:
			union[last].To = max(union[last].To, span.To)
		default:
			union = append(union, span)
		}
	}
	return union
}

// Contains reports whether the set holds the instant.
func (s Spans) Contains(instant int64) bool {
	at, _ := slices.BinarySearchFunc(s, instant+1, func(span Span, end int64) int { return cmp.Compare(span.To, end) })
	return at < len(s) && s[at].Contains(instant)
}

// Intersect returns the instants that both sets hold.
func (s Spans) Intersect(other Spans) Spans {
	var both Spans
	for len(s) > 0 && len(other) > 0 {
		if span := s[0].Intersect(other[0]); !span.Empty() {
			both = append(both, span)
		}
		if s[0].To < other[0].To {
			s = s[1:]
		} else {
			other = other[1:]
		}
	}
	return both
}

// Without returns the instants that s holds and other does not.
func (s Spans) Without(other Spans) Spans {
	gaps := Spans{{From: math.MinInt64, To: math.MaxInt64}}
	for _, span := range other {
		gaps[len(gaps)-1].To = span.From
		gaps = append(gaps, Span{From: span.To, To: math.MaxInt64})
	}
	return s.Intersect(gaps)
}

// Length returns the number of instants in the set.
func (s Spans) Length() (length int64) {
	for _, span := range s {
		length += span.To - span.From
	}
	return length
}

// Hull returns the least span that holds the set.
func (s Spans) Hull() Span {
	if len(s) == 0 {
		return Span{}
	}
	return Span{From: s[0].From, To: s[len(s)-1].To}
}

// Without returns what is left of s before and after other.
func (s Span) Without(other Span) Spans { return Spans{s}.Without(Union(other)) }
