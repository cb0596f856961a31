// Package claims decides which run answers for which windows.
package claims

import (
	"cmp"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Book holds the current claims of one kind of run, and revises them for the next.
type Book struct {
	run     tables.Run
	current map[meterDay][]tables.Claim
	revised map[meterDay]bool
}

type meterDay struct {
	meter string
	day   calendar.Day
}

// Open returns the book in which a run makes its claims.
func Open(run tables.Run, all []tables.Claim) *Book {
	b := &Book{run: run, current: map[meterDay][]tables.Claim{}, revised: map[meterDay]bool{}}
	for _, claim := range all {
		key := meterDay{claim.Meter, claim.Day}
		switch known := b.current[key]; {
		case claim.Kind != run.Kind:
		case len(known) == 0 || claim.Revision > known[0].Revision:
			b.current[key] = []tables.Claim{claim}
		case claim.Revision == known[0].Revision:
			b.current[key] = append(known, claim)
		}
	}
	return b
}

// Claim gives a meter's windows within a day to the run, and leaves the others with whoever has them.
func (b *Book) Claim(meter string, day calendar.Day, span calendar.Span, basis string) *tables.Claim {
	key := meterDay{meter, day}
	var claims []tables.Claim
	for _, old := range b.current[key] {
		for _, left := range old.Span().Without(span) {
			old.From, old.To = tables.MicrosOf(left.From), tables.MicrosOf(left.To)
			claims = append(claims, old)
		}
	}
	b.current[key], b.revised[key] = append(claims, b.run.Claim(meter, day, span, basis)), true
	return &b.current[key][len(claims)]
}

// Revised returns all claims of each meter and day that has changed, under the run's revision.
func (b *Book) Revised() []tables.Claim {
	var claims []tables.Claim
	for key := range b.revised {
		for _, claim := range b.current[key] {
			claim.Revision = b.run.Revision
			claims = append(claims, claim)
		}
	}
	slices.SortFunc(claims, func(a, b tables.Claim) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Meter, b.Meter)) })
	return claims
}
