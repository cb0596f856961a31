package billing

import (
	"context"
	"errors"
	"slices"

	"tallyline/internal/billing/pricing"
	"tallyline/internal/claims"
	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// checkEmpty refuses a priced meter that counts none of the month's events of its type.
func checkEmpty(ctx context.Context, reader warehouse.Reader, m month) error {
	usage, err := m.narrow(ctx, reader)
	if err != nil {
		return err
	}
	defer usage.Close()
	current := slices.DeleteFunc(m.claimSet.All(), func(claim tables.Claim) bool {
		return claim.Day.Period() != m.period
	})
	activity, err := pricing.ReadActivity(ctx, usage, m.config, m.catalog, m.period, m.windowsSQL(), current)
	if err != nil {
		return err
	}
	var refusals []error
	for i := range m.config.Meters {
		meter := &m.config.Meters[i]
		if !isPriced(m.config.Prices, meter.Slug, m.period) || activity.Counts(meter) {
			continue
		}
		refusal := activity.WhyEmpty(meter)
		unmetered := activity.UnmeteredTypes(meter)
		if refusal == nil && len(unmetered) > 0 {
			notice.Printf("The priced meter %s has no events of type %q in %s. No meter takes %q.",
				meter.Slug, meter.EventType, m.period, claims.Listed(unmetered, 3))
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
