package reconcile

import (
	"cmp"
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
	"tallyline/transforms/compare"
)

// coverage is which of the windows asked for have fast numbers, final numbers or both.
type coverage struct {
	asked calendar.Spans
	run   tables.Run // the reconcile

	// Of the windows that have both:
	meters    map[string]*compare.Meter
	hull      calendar.Span
	redefined []redefinition
	claimSet  *claims.Set // with the reconcile's claims on them

	// Lengths of time, summed over the meters:
	both, onlyFast, onlyFinal int64
	// retired is the meters that a stream has counted, but that the config lacks.
	retired []string
}

// coverageOf goes by the claims. The rows are read after those, so they are at least as complete.
func coverageOf(c *config.Config, run tables.Run, all []tables.Claim, asked calendar.Spans) *coverage {
	cov := &coverage{asked: asked, run: run, meters: map[string]*compare.Meter{}, claimSet: claims.Open(run, all)}
	fast := claims.Streamed(all)
	final := map[string][]tables.Claim{}
	for _, claim := range claims.Current(tables.Backfill, all).All() {
		final[claim.Meter] = append(final[claim.Meter], claim)
	}
	for i := range c.Meters {
		m := &c.Meters[i]
		cov.addMeter(m, fast[m.Slug], final[m.Slug])
	}
	for _, slug := range slices.Sorted(maps.Keys(fast)) {
		if cov.meters[slug] == nil && len(fast[slug].All().Intersect(asked)) > 0 {
			cov.retired = append(cov.retired, slug)
		}
	}
	return cov
}

// addMeter takes the windows that streams cover for a meter, and the claims of backfills on it.
func (cov *coverage) addMeter(m *config.Meter, fast claims.Covered, final []tables.Claim) {
	for _, span := range cov.asked {
		cov.claimSet.Release(m.Slug, span)
	}
	streamed := fast.All().Intersect(cov.asked)
	var backfilled int64
	var both, redefined []calendar.Span
	slices.SortFunc(final, func(a, b tables.Claim) int { return cmp.Compare(a.From, b.From) })
	for _, claim := range final {
		claimed := cov.asked.Intersect(calendar.Spans{claim.Span()})
		backfilled += claimed.Length()
		shared := claimed.Intersect(streamed)
		if len(shared) == 0 {
			continue
		}
		both = append(both, shared...)
		compared := tables.Rules{Slug: m.Slug, Basis: claim.RunID}
		cov.claimSet.Claim(cov.run.Claim(compared, claim.Day, shared.Hull()))
		for rules, windows := range fast {
			windows = windows.Intersect(claimed)
			if rules != claim.FastRules && len(windows) > 0 {
				cov.redefined = append(cov.redefined, redefinition{final: claim, fastRules: rules, windows: windows})
				redefined = append(redefined, windows...)
			}
		}
	}

	windows := calendar.Union(both...)
	cov.meters[m.Slug] = &compare.Meter{
		Windows:   windows,
		Redefined: calendar.Union(redefined...),
		Additive:  m.Measure().Additive(),
	}
	cov.hull = calendar.Union(cov.hull, windows.Hull()).Hull()
	cov.both += windows.Length()
	cov.onlyFast += streamed.Length() - windows.Length()
	cov.onlyFinal += backfilled - windows.Length()
}
