package billing

import (
	"context"
	"errors"
	"slices"

	"tallyline/internal/billing/pricing"
	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/notice"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// checkEmpty refuses a priced meter that counts none of the month's events of its type.
func (c *closer) checkEmpty(ctx context.Context) error {
	if c.AcceptEmpty {
		return nil
	}
	days := c.Config.Calendar()
	current := slices.DeleteFunc(c.book.All(), func(claim tables.Claim) bool {
		return claim.Day.Period() != c.Period
	})
	month, err := monthReader(ctx, c.reader, days, c.Period)
	if err != nil {
		return err
	}
	defer month.Close()
	windows := run.Within(days, run.SpanOf(days, c.Period))
	activity, err := pricing.ReadActivity(ctx, month, c.Config, c.Before, c.Period, windows, current)
	if err != nil {
		return err
	}
	var refusals []error
	for i := range c.Config.Meters {
		meter := &c.Config.Meters[i]
		if !isPriced(c.Config.Prices, meter.Slug, c.Period) || activity.Counts(meter) {
			continue
		}
		refusal := activity.WhyEmpty(meter)
		unmetered := activity.UnmeteredTypes(meter)
		if refusal == nil && len(unmetered) > 0 {
			notice.Printf("The priced meter %s has no events of type %q in %s. No meter takes %q.",
				meter.Slug, meter.EventType, c.Period, claims.Listed(unmetered, 3))
		}
		refusals = append(refusals, refusal)
	}
	return errors.Join(refusals...)
}

func isPriced(prices []config.Price, slug, period string) bool {
	return slices.ContainsFunc(prices, func(price config.Price) bool {
		return price.Meter == slug && price.From <= period
	})
}
