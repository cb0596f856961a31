package backfill

import (
	"cmp"
	"slices"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// closedPeriod is one that new records touch, and a config that it closed with.
type closedPeriod struct {
	name   string
	span   calendar.Span
	config *config.Config
	meters []string // the slugs of those to compute
}

// closedPeriods groups the stale claims of closed periods by period and by the config that made
// them. Each group takes one further run.
func closedPeriods(today *config.Config, configs claims.Configs, all, stale []tables.Claim) ([]*closedPeriod, error) {
	type key struct{ period, digest string }
	byKey := map[key]*closedPeriod{}
	digests := map[string]string{} // by run, since each hashes all meters
	var periods []*closedPeriod
	slices.SortFunc(stale, func(a, b tables.Claim) int { return cmp.Compare(a.RunID, b.RunID) })
	for _, claim := range stale {
		then, err := configs.Of(claim.RunID)
		if err != nil {
			return nil, err
		}
		if digests[claim.RunID] == "" {
			digests[claim.RunID] = then.Digest()
		}
		k := key{claim.Day.Period(), digests[claim.RunID]}
		if byKey[k] == nil {
			byKey[k] = &closedPeriod{name: k.period, span: run.SpanOf(then.Calendar(), k.period)}
			periods = append(periods, byKey[k])
		}
		byKey[k].config = new(*then) // a copy of the latest run's
		byKey[k].meters = append(byKey[k].meters, claim.Meter)
	}

	final := claims.Current(tables.Backfill, all)
	for _, period := range periods {
		others, err := configs.Behind(final, period.has)
		if err != nil {
			return nil, err
		}
		period.fitConfig(others, today)
	}
	slices.SortStableFunc(periods, func(a, b *closedPeriod) int { return cmp.Compare(a.span.From, b.span.From) })
	return periods, nil
}

func (p *closedPeriod) has(claim *tables.Claim) bool {
	return claim.Day.Period() == p.name && slices.Contains(p.meters, claim.Meter)
}

// fitConfig leaves the config only the meters to compute. Late records may come in a format that it
// never knew, so it gains the later inputs of the period's other configs, and today's input.
func (p *closedPeriod) fitConfig(others []*config.Config, today *config.Config) {
	c := p.config
	for _, other := range others {
		c.AddLaterInputs(other.LaterInputs...)
	}
	c.AddLaterInputs(today.Input)
	c.Meters = slices.DeleteFunc(slices.Clone(c.Meters), func(m config.Meter) bool {
		return !slices.Contains(p.meters, m.Slug)
	})
}
