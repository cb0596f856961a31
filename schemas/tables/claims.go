package tables

import (
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
)

// Claim returns the run's claim on a meter's windows within a day.
func (r *Run) Claim(meter string, day calendar.Day, span calendar.Span, basis string) Claim {
	return Claim{Kind: r.Kind, Revision: r.Revision, Meter: meter, Day: day, From: MicrosOf(span.From), To: MicrosOf(span.To), RunID: r.RunID, Basis: basis}
}

// StreamClaims returns those of a stream that has seen all that arrived on time for some windows.
// They add to the claims of earlier streams.
func (r *Run) StreamClaims(c *config.Config, windows calendar.Spans) []Claim {
	var claims []Claim
	days := c.Calendar()
	for i := range c.Meters {
		basis := c.Basis(&c.Meters[i])
		for _, span := range windows {
			for _, day := range days.Days(span) {
				claims = append(claims, r.Claim(c.Meters[i].Slug, day, days.Span(day).Intersect(span), basis))
			}
		}
	}
	return claims
}
