package archive

import (
	"cmp"
	"fmt"
	"slices"
)

// span is the segments from first to last, both included.
type span struct{ first, last int64 }

func (s span) String() string {
	if s.first == s.last {
		return fmt.Sprint("segment ", s.first)
	}
	return fmt.Sprint("segments ", s.first, " to ", s.last)
}

// uncovered returns the parts of whole that are in none of the spans.
func uncovered(whole span, spans []span) (parts []span) {
	byFirst := func(a, b span) int { return cmp.Compare(a.first, b.first) }
	next := whole.first
	for _, s := range slices.SortedFunc(slices.Values(spans), byFirst) {
		if s.first > s.last { // it is empty
			continue
		}
		if s.first > next && next <= whole.last {
			parts = append(parts, span{next, min(s.first-1, whole.last)})
		}
		next = max(next, s.last+1)
	}
	if next <= whole.last {
		parts = append(parts, span{next, whole.last})
	}
	return parts
}
