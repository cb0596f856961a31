package tables

import (
	"cmp"
	"slices"
	"strings"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
)

// Claim returns the run's claim on a meter's windows within a day.
func (r *Run) Claim(meter Rules, day calendar.Day, span calendar.Span) Claim {
	return Claim{
		Kind: r.Kind, Revision: r.Revision, RunID: r.RunID, Day: day, From: MicrosOf(span.From), To: MicrosOf(span.To),
		Meter: meter.Slug, Basis: meter.Basis, Definition: meter.Definition, FastRules: meter.Fast,
	}
}

// Claims returns the run's claims on a meter's windows of any days.
func (r *Run) Claims(meter Rules, days calendar.Calendar, windows calendar.Spans) (claims []Claim) {
	for _, span := range windows {
		for _, day := range days.Days(span) {
			claims = append(claims, r.Claim(meter, day, days.Span(day).Intersect(span)))
		}
	}
	return claims
}

// Rules are the digests under which a meter's numbers are computed.
type Rules struct{ Slug, Definition, Basis, Fast string }

// RulesOf returns those of each meter.
func RulesOf(c *config.Config) []Rules {
	rules := make([]Rules, len(c.Meters))
	for i := range c.Meters {
		m := &c.Meters[i]
		rules[i] = Rules{Slug: m.Slug, Definition: c.Definition(m), Basis: c.Basis(m), Fast: c.Lineage(m, "")}
	}
	return rules
}

// StreamClaims returns those of a stream that has seen all that arrived on time for some windows.
// They add to the claims of earlier streams.
func (r *Run) StreamClaims(c *config.Config, windows calendar.Spans) []Claim {
	var claims []Claim
	for _, meter := range RulesOf(c) {
		claims = append(claims, r.Claims(meter, c.Calendar(), windows)...)
	}
	return claims
}

// claimKey is shared by the claims that supersede each other.
type claimKey struct {
	kind, meter string
	day         calendar.Day
	// Streams' claims add up, so each supersedes only its own run's claims with the same start.
	runID string
	from  Micros
}

func (c *Claim) key() claimKey {
	key := claimKey{kind: c.Kind, meter: c.Meter, day: c.Day}
	if c.Kind == Stream {
		key.runID = c.RunID
		key.from = c.From
	}
	return key
}

// CurrentClaims returns the claims that no other supersedes, in the order given. They are the rows
// of the view coverage, and a row of usage is current if one of them names its run and covers its
// window. A claim on no windows says that nobody answers for its meter and day any more.
func CurrentClaims(all []Claim) []Claim {
	newest := map[claimKey]*Claim{}
	for i := range all {
		claim := &all[i]
		known := newest[claim.key()]
		if known == nil || cmp.Or(cmp.Compare(claim.Revision, known.Revision), cmp.Compare(claim.To, known.To)) > 0 {
			newest[claim.key()] = claim
		}
	}
	var current []Claim
	for i := range all {
		claim := &all[i]
		winner := newest[claim.key()]
		isCurrent := claim.Revision == winner.Revision
		if claim.Kind == Stream {
			isCurrent = claim == winner && !claim.Span().Empty()
		}
		if isCurrent {
			current = append(current, *claim)
		}
	}
	return current
}

// WithoutWithdrawn keeps only the current claims of streams, and all those of other runs.
func WithoutWithdrawn(claims []Claim) []Claim {
	var streams, others []Claim
	for _, claim := range claims {
		if claim.Kind == Stream {
			streams = append(streams, claim)
		} else {
			others = append(others, claim)
		}
	}
	return append(others, CurrentClaims(streams)...)
}

// Awaited returns the digests of the files that must be read before the claim is up to date.
func (c *Claim) Awaited() []string {
	return strings.FieldsFunc(c.Awaits, func(r rune) bool { return r == ',' })
}

// MarkStale makes the backfills' claims on some days wait for the files that they were computed
// from. The next backfill that is given those files computes the days again.
func (l *Catalog) MarkStale(days []calendar.Day) {
	digests := map[RunDay][]string{}
	for _, source := range l.DaySources {
		if slices.Contains(days, source.Day) {
			key := source.RunDay()
			digests[key] = append(digests[key], source.Digest)
		}
	}
	for i := range l.Claims {
		claim := &l.Claims[i]
		own := digests[claim.RunDay()]
		if claim.Kind != Backfill || len(own) == 0 {
			continue
		}
		awaited := slices.Concat(own, claim.Awaited())
		slices.Sort(awaited)
		claim.Stale = true
		claim.Awaits = strings.Join(slices.Compact(awaited), ",")
	}
}

// RunDay is one billing day of one run, by which claims and files belong together.
type RunDay struct {
	RunID string
	Day   calendar.Day
}

// RunDay returns the run and the day that the claim is of.
func (c Claim) RunDay() RunDay { return RunDay{c.RunID, c.Day} }

// RunDay returns the run and the day that were computed from the file.
func (s DaySource) RunDay() RunDay { return RunDay{s.RunID, s.Day} }
