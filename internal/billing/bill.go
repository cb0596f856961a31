package billing

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"tallyline/internal/billing/pricing"
	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

// bill gathers the rows that closing a month writes.
type bill struct {
	month month
	run   tables.Run

	lines    []tables.Line
	closings []tables.Closing // of the month, and of each closed one that was billed again
}

// addUsage adds the month's own lines.
func (b *bill) addUsage(ctx context.Context, reader warehouse.Reader) error {
	terms := pricing.Terms{Period: b.month.period, Prices: b.month.config.Prices}
	return b.add(ctx, reader, terms, tables.UsageLine)
}

// addAdjustments bills again each closed month whose numbers may have changed.
func (b *bill) addAdjustments(ctx context.Context, reader warehouse.Reader) error {
	var refusals []error
	for _, period := range b.month.closedPeriods() {
		closed := b.month.other(period)
		if backfilledSinceClosing(closed) {
			refusals = append(refusals, b.adjust(ctx, reader, closed))
		}
	}
	return errors.Join(refusals...)
}

func backfilledSinceClosing(m month) bool {
	since := m.closings[m.period].Revision
	return slices.ContainsFunc(m.catalog.Claims, func(claim tables.Claim) bool {
		return claim.Kind == tables.Backfill && claim.Revision >= since && claim.Day.Period() == m.period
	})
}

// adjust bills a closed month at the prices that it closed with. Its numbers must be up to date, or
// an event that has moved from one month to another would be billed in both.
func (b *bill) adjust(ctx context.Context, reader warehouse.Reader, closed month) error {
	prices, err := closed.prices()
	if err != nil {
		return err
	}
	var meters []tables.Rules // without a basis, since a closed month keeps its definitions
	for _, price := range prices {
		meter := tables.Rules{Slug: price.Meter}
		if !slices.Contains(meters, meter) {
			meters = append(meters, meter)
		}
	}
	if err := checkCurrent(closed, meters); err != nil {
		return err
	}
	terms := pricing.Terms{Period: closed.period, Prices: prices, Today: b.month.config.Prices}
	return b.add(ctx, reader, terms, tables.AdjustmentLine)
}

// add prices a period, less what has been billed for it before.
func (b *bill) add(ctx context.Context, reader warehouse.Reader, terms pricing.Terms, kind string) error {
	m := b.month.other(terms.Period)
	definitions := make([]string, len(terms.Prices))
	for i, price := range terms.Prices {
		definition, err := definitionOf(m, price.Meter)
		if err != nil {
			return err
		}
		definitions[i] = definition
	}
	usage, err := m.narrow(ctx, reader)
	if err != nil {
		return err
	}
	defer usage.Close()
	lines, prices, err := pricing.Bill(ctx, usage, terms, m.windowsSQL(), definitions)
	if err != nil {
		return err
	}
	pricesJSON, err := json.Marshal(prices)
	if err != nil {
		return err
	}

	for _, line := range lines {
		line.RunID = b.run.RunID
		line.Period = b.month.period
		line.Kind = kind
		b.lines = append(b.lines, line)
	}
	b.closings = append(b.closings, tables.Closing{
		RunID:    b.run.RunID,
		Period:   m.period,
		Revision: b.run.Revision,
		Prices:   string(pricesJSON),
	})
	return nil
}
