// Package claims decides which run answers for which windows.
//
// A run publishes rows, and a claim on each meter's windows of each day. The views show only the
// rows under current claims, so replacing a day needs no update or delete. A Set holds the current
// claims. Backfill.Plan, Publish and Revert revise them, and refuse to drop files or to change a
// closed period without the user's Consent.
package claims

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Set holds the current claims of one kind of run, and revises them for the next.
type Set struct {
	run tables.Run
	// current has a key for each meter and day that was ever claimed. Its claims do not overlap.
	current map[meterDay][]tables.Claim
	revised map[meterDay]bool
}

type meterDay struct {
	meter string
	day   calendar.Day
}

// Open returns the set as it stood before a run's revision, in which that run makes its claims.
func Open(run tables.Run, all []tables.Claim) *Set {
	var earlier []tables.Claim
	for _, claim := range all {
		if claim.Kind == run.Kind && claim.Revision < run.Revision {
			earlier = append(earlier, claim)
		}
	}
	s := &Set{run: run, current: map[meterDay][]tables.Claim{}, revised: map[meterDay]bool{}}
	for _, claim := range tables.CurrentClaims(earlier) {
		key := meterDay{claim.Meter, claim.Day}
		onDay := s.current[key]
		if !claim.Span().Empty() {
			onDay = append(onDay, claim)
		}
		s.current[key] = onDay
	}
	return s
}

// Current returns the set of a kind as it stands, to be read only.
func Current(kind string, all []tables.Claim) *Set {
	return Open(tables.Run{Kind: kind, Revision: math.MaxInt64}, all)
}

// On returns the claims on a meter's day.
func (s *Set) On(meter string, day calendar.Day) []tables.Claim {
	return s.current[meterDay{meter, day}]
}

// All returns the claims on all meters and days, in no order.
func (s *Set) All() []tables.Claim {
	return slices.Concat(slices.Collect(maps.Values(s.current))...)
}

// Windows returns those that are claimed for any meter.
func (s *Set) Windows() calendar.Spans { return windowsOf(s.All()) }

// Claim takes some windows from whoever has them, and leaves them the others.
func (s *Set) Claim(claim tables.Claim) {
	key := meterDay{claim.Meter, claim.Day}
	s.release(key, claim.Span())
	s.current[key] = append(s.current[key], claim)
}

// Release takes a meter's windows within a span, of any days, from whoever has them.
func (s *Set) Release(meter string, span calendar.Span) {
	inSpan := func(claim tables.Claim) bool { return overlaps(claim.Span(), span) }
	for key, claims := range s.current {
		if key.meter == meter && slices.ContainsFunc(claims, inSpan) {
			s.release(key, span)
		}
	}
}

func (s *Set) release(key meterDay, span calendar.Span) {
	var kept []tables.Claim
	for _, old := range s.current[key] {
		for _, left := range old.Span().Without(span) {
			kept = append(kept, withSpan(old, left))
		}
	}
	s.current[key] = kept
	s.revised[key] = true
}

// Revised returns all claims of each meter and day that has changed, under the run's revision.
// A day that nobody answers for any more gets a claim on no windows.
func (s *Set) Revised() []tables.Claim {
	var claims []tables.Claim
	for key := range s.revised {
		if len(s.current[key]) == 0 {
			claims = append(claims, s.run.Claim(tables.Rules{Slug: key.meter}, key.day, calendar.Span{}))
		}
		for _, claim := range s.current[key] {
			claim.Revision = s.run.Revision
			claims = append(claims, claim)
		}
	}
	slices.SortFunc(claims, func(a, b tables.Claim) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.Meter, b.Meter))
	})
	return claims
}
