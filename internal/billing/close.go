// Package billing closes a month into statement lines, once its final numbers pass every check.
package billing

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tallyline/internal/billing/pricing"
	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// CloseOptions say which month to close, and in spite of what.
type CloseOptions struct {
	Period                                       string
	AcceptRejects, AcceptDivergence, AcceptInput bool
	AcceptEmpty                                  bool
	DryRun                                       bool
}

// Statement is the lines of one close.
type Statement struct {
	RunID  string
	Period string
	// Before says that the period was closed already, and these are its lines.
	Before bool
	Lines  []tables.Line
}

// Close freezes a month into statement lines, with adjustments for the closed months whose final
// numbers have changed. It takes its turn among backfills, so no number changes meanwhile.
func Close(ctx context.Context, s run.Setup, o CloseOptions) (statement *Statement, err error) {
	err = s.WithExistingRun(ctx, tables.Backfill, func(r *run.Run) error {
		c := &closer{Run: r, CloseOptions: o, book: claims.Open(r.Row, r.Before.Claims), closed: map[string]tables.Closing{}}
		for _, closing := range c.Before.Closings {
			if closing.Revision > c.closed[closing.Period].Revision {
				c.closed[closing.Period] = closing
			}
		}
		if c.reader, err = r.Warehouse.Read(ctx); err != nil {
			return err
		}
		defer func() { _ = c.reader.Close() }() // reconcileFirst may replace it
		statement, err = c.close(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(statement.Lines, func(a, b tables.Line) int {
		return cmp.Or(cmp.Compare(a.TenantID, b.TenantID), cmp.Compare(b.ForPeriod, a.ForPeriod), cmp.Compare(a.Meter, b.Meter),
			cmp.Compare(a.Dimensions, b.Dimensions), cmp.Compare(a.Unit, b.Unit))
	})
	return statement, nil
}

type closer struct {
	*run.Run
	CloseOptions
	reader  warehouse.Reader
	book    *claims.Book
	closed  map[string]tables.Closing // the latest of each period
	catalog tables.Catalog
}

func (c *closer) close(ctx context.Context) (_ *Statement, err error) {
	if _, before := c.closed[c.Period]; before {
		lines, err := pricing.Billed(ctx, c.reader, "period = '"+c.Period+"'")
		return &Statement{Period: c.Period, Before: true, Lines: lines}, err
	}
	c.Row.Kind, c.Row.RunID, c.Row.Note = tables.Close, strings.Replace(c.Row.RunID, tables.Backfill, tables.Close, 1), new("close "+c.Period)
	c.SetRange(run.SpanOf(c.Config.Calendar(), c.Period))
	if err := c.checkWhole(); err != nil {
		return nil, c.refusal(err)
	}
	if !c.AcceptDivergence {
		if err := c.reconcileFirst(ctx); err != nil {
			return nil, err
		}
	}
	lines, err := c.bill(ctx, pricing.Terms{Period: c.Period, Prices: c.Config.Prices})
	err = errors.Join(err, c.checkAccepted(ctx), c.checkDating(), c.checkEmpty(ctx))
	for _, period := range slices.Sorted(maps.Keys(c.closed)) {
		adjustments, adjustErr := c.adjust(ctx, c.closed[period])
		lines = append(lines, adjustments...)
		err = errors.Join(err, adjustErr)
	}
	if err != nil {
		return nil, c.refusal(err)
	}
	if c.DryRun {
		return &Statement{Period: c.Period, Lines: lines}, nil
	}
	outputs, err := run.StageRows(c.Writer.Staging(), tables.StatementRows, lines)
	if err != nil {
		return nil, err
	}
	return &Statement{RunID: c.Row.RunID, Period: c.Period, Lines: lines}, c.Publish(ctx, tables.Published, outputs, &c.catalog)
}

func (c *closer) refusal(reasons error) error {
	return fmt.Errorf("%s cannot be closed:\n  %s", c.Period, strings.ReplaceAll(reasons.Error(), "\n", "\n  "))
}

// adjust bills a closed period anew if its numbers may have changed, at the prices that it closed with.
// They must be up to date, or an event that has moved from one month to another would be billed in both.
func (c *closer) adjust(ctx context.Context, closing tables.Closing) ([]tables.Line, error) {
	if !slices.ContainsFunc(c.Before.Claims, func(claim tables.Claim) bool {
		return claim.Kind == tables.Backfill && claim.Revision >= closing.Revision && claim.Day.Period() == closing.Period
	}) {
		return nil, nil
	}
	prices, err := closing.PriceList()
	if err != nil {
		return nil, err
	}
	meters := map[tables.Rules]bool{}
	for _, price := range prices {
		meters[tables.Rules{Slug: price.Meter}] = true
	}
	if err := c.checkCurrent(closing.Period, slices.Collect(maps.Keys(meters))); err != nil {
		return nil, err
	}
	return c.bill(ctx, pricing.Terms{Period: closing.Period, Prices: prices, Today: c.Config.Prices})
}

// monthReader leaves out the usage of other months, whose files then need no checking.
func monthReader(
	ctx context.Context, reader warehouse.Reader, days calendar.Calendar, period string,
) (warehouse.Reader, error) {
	span := run.SpanOf(days, period)
	return warehouse.Within(ctx, reader, days.Day(span.From), days.Day(span.To-1))
}

func (c *closer) bill(ctx context.Context, terms pricing.Terms) ([]tables.Line, error) {
	days := c.Config.Calendar()
	period := terms.Period
	definitions := []string{}
	for _, price := range terms.Prices {
		definition, err := c.definitionOf(price.Meter, period)
		definitions = append(definitions, definition)
		if err != nil {
			return nil, err
		}
	}
	month, err := monthReader(ctx, c.reader, days, period)
	if err != nil {
		return nil, err
	}
	defer month.Close()
	lines, used, err := pricing.Bill(ctx, month, terms, run.Within(days, run.SpanOf(days, period)), definitions)
	for i := range lines {
		lines[i].RunID = c.Row.RunID
		lines[i].Period = c.Period
		lines[i].Kind = tables.UsageLine
		if period != c.Period {
			lines[i].Kind = tables.AdjustmentLine
		}
	}
	prices, marshalErr := json.Marshal(used)
	c.catalog.Closings = append(c.catalog.Closings, tables.Closing{RunID: c.Row.RunID, Period: period, Revision: c.Row.Revision, Prices: string(prices)})
	return lines, errors.Join(err, marshalErr)
}
