package claims

import (
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// Stream returns the claims of a stream that has seen all that arrived on time for some windows.
// They add to those of earlier streams.
func Stream(run tables.Run, c *config.Config, windows calendar.Spans) []tables.Claim {
	var claims []tables.Claim
	days := c.Calendar()
	for i := range c.Meters {
		basis := c.Basis(&c.Meters[i])
		for _, span := range windows {
			for _, day := range days.Days(span) {
				claims = append(claims, New(run, c.Meters[i].Slug, day, days.Span(day).Intersect(span), basis))
			}
		}
	}
	return claims
}
