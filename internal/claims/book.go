// Package claims decides which run answers for which windows.
package claims

import (
	"cmp"
	"maps"
	"math"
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

// Open returns the book as it stood before a run's revision, in which that run makes its claims.
func Open(run tables.Run, all []tables.Claim) *Book {
	b := &Book{run: run, current: map[meterDay][]tables.Claim{}, revised: map[meterDay]bool{}}
	for _, claim := range all {
		key := meterDay{claim.Meter, claim.Day}
		switch known := b.current[key]; {
		case claim.Kind != run.Kind || claim.Revision >= run.Revision:
		case len(known) == 0 || claim.Revision > known[0].Revision:
			b.current[key] = []tables.Claim{claim}
		case claim.Revision == known[0].Revision:
			b.current[key] = append(known, claim)
		}
	}
	for key, claims := range b.current {
		b.current[key] = slices.DeleteFunc(claims, func(claim tables.Claim) bool { return claim.Span().Empty() })
	}
	return b
}

// Current returns the book of a kind as it stands, to be read only.
func Current(kind string, all []tables.Claim) *Book {
	return Open(tables.Run{Kind: kind, Revision: math.MaxInt64}, all)
}

// On returns the claims on a meter's day.
func (b *Book) On(meter string, day calendar.Day) []tables.Claim {
	return b.current[meterDay{meter, day}]
}

// All returns the claims on all meters and days.
func (b *Book) All() []tables.Claim { return slices.Concat(slices.Collect(maps.Values(b.current))...) }

// Claim takes some windows from whoever has them, and leaves them the others.
func (b *Book) Claim(claim tables.Claim) {
	key := meterDay{claim.Meter, claim.Day}
	b.release(key, claim.Span())
	b.current[key] = append(b.current[key], claim)
}

// Release takes a meter's windows within a span, of any days, from whoever has them.
func (b *Book) Release(meter string, span calendar.Span) {
	for key, claims := range b.current {
		if key.meter == meter && slices.ContainsFunc(claims, func(claim tables.Claim) bool { return !claim.Span().Intersect(span).Empty() }) {
			b.release(key, span)
		}
	}
}

func (b *Book) release(key meterDay, span calendar.Span) {
	var claims []tables.Claim
	for _, old := range b.current[key] {
		for _, left := range old.Span().Without(span) {
			claims = append(claims, narrowed(old, left))
		}
	}
	b.current[key], b.revised[key] = claims, true
}

func narrowed(claim tables.Claim, span calendar.Span) tables.Claim {
	claim.From = tables.MicrosOf(span.From)
	claim.To = tables.MicrosOf(span.To)
	return claim
}

// Revised returns all claims of each meter and day that has changed, under the run's revision.
// One that nobody answers for any more gets a claim on no windows.
func (b *Book) Revised() []tables.Claim {
	var claims []tables.Claim
	for key := range b.revised {
		if len(b.current[key]) == 0 {
			claims = append(claims, b.run.Claim(tables.Rules{Slug: key.meter}, key.day, calendar.Span{}))
		}
		for _, claim := range b.current[key] {
			claim.Revision = b.run.Revision
			claims = append(claims, claim)
		}
	}
	slices.SortFunc(claims, func(a, b tables.Claim) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Meter, b.Meter)) })
	return claims
}

// Covered is a meter's windows, by the digest of the fast rules under which they were computed.
type Covered map[string]calendar.Spans

// All returns the windows under any rules.
func (c Covered) All() calendar.Spans {
	return calendar.Union(slices.Concat(slices.Collect(maps.Values(c))...)...)
}

// Streamed returns what streams cover, by meter. A later stream's rules replace an earlier one's.
func Streamed(all []tables.Claim) map[string]Covered {
	current := slices.DeleteFunc(slices.Clone(all), func(claim tables.Claim) bool { return claim.Kind != tables.Stream })
	slices.SortStableFunc(current, func(a, b tables.Claim) int {
		return cmp.Or(cmp.Compare(a.Meter, b.Meter), cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.FastRules, b.FastRules))
	})
	coverage := map[string]Covered{}
	for len(current) > 0 {
		var spans []calendar.Span
		first := current[0]
		for ; len(current) > 0 && current[0].Meter == first.Meter && current[0].FastRules == first.FastRules; current = current[1:] {
			spans = append(spans, current[0].Span())
		}
		covered := Covered{}
		taken := calendar.Union(spans...)
		for rules, windows := range coverage[first.Meter] {
			covered[rules] = windows.Without(taken)
		}
		covered[first.FastRules], coverage[first.Meter] = calendar.Union(append(spans, covered[first.FastRules]...)...), covered
	}
	return coverage
}
