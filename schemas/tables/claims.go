package tables

import (
	"slices"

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

// WithoutWithdrawn drops each claim of a stream that a later revision has cut short, as the view coverage does.
func WithoutWithdrawn(claims []Claim) []Claim {
	type key struct {
		runID, meter string
		from         Micros
	}
	newest := map[key]int64{}
	for _, c := range claims {
		if k := (key{c.RunID, c.Meter, c.From}); c.Kind == Stream {
			newest[k] = max(newest[k], c.Revision)
		}
	}
	return slices.DeleteFunc(claims, func(c Claim) bool {
		return c.Kind == Stream && (c.Revision < newest[key{c.RunID, c.Meter, c.From}] || c.Span().Empty())
	})
}
