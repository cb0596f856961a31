package backfill

import (
	"cmp"
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// frozenPeriod is a closed period that new records touch, and the config that it keeps.
type frozenPeriod struct {
	span   calendar.Span
	config *config.Config // with only the meters to compute
}

// frozenPeriods gives each config the later inputs that any day of its period has, and today's, for late
// records in a format that the period never knew.
func frozenPeriods(r *run.Run, frozen []tables.Claim) ([]frozenPeriod, error) {
	type key struct{ period, config string }
	configs := claims.ConfigsOf(r.Row, r.Before)
	meters := map[key][]string{}
	periods := map[key]frozenPeriod{}
	slices.SortFunc(frozen, func(a, b tables.Claim) int { return cmp.Compare(a.RunID, b.RunID) })
	digests := map[string]string{} // by run, since each hashes all meters
	for _, claim := range frozen {
		then, err := configs.Of(claim.RunID)
		if err != nil {
			return nil, err
		}
		if digests[claim.RunID] == "" {
			digests[claim.RunID] = then.Digest()
		}
		k := key{claim.Day.Period(), digests[claim.RunID]}
		meters[k], periods[k] = append(meters[k], claim.Meter), frozenPeriod{run.SpanOf(then.Calendar(), k.period), new(*then)}
	}
	book := claims.Current(tables.Backfill, r.Before.Claims)
	for k, period := range periods {
		c := period.config
		others, err := configs.Behind(book, func(claim *tables.Claim) bool {
			return claim.Day.Period() == k.period && slices.Contains(meters[k], claim.Meter)
		})
		if err != nil {
			return nil, err
		}
		for _, other := range others {
			c.AddLaterInputs(other.LaterInputs...)
		}
		c.AddLaterInputs(r.Config.Input)
		c.Meters = slices.DeleteFunc(slices.Clone(c.Meters), func(m config.Meter) bool { return !slices.Contains(meters[k], m.Slug) })
	}
	return slices.SortedFunc(maps.Values(periods), func(a, b frozenPeriod) int { return cmp.Compare(a.span.From, b.span.From) }), nil
}
