// Package billing closes a month into statement lines, once its final numbers pass every check.
// Each check_*.go file holds one kind of reason to refuse. Package pricing does the arithmetic.
package billing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"tallyline/internal/billing/pricing"
	"tallyline/internal/run"
	"tallyline/io/warehouse"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
)

// Risk is a reason to refuse a close that the user can overrule.
type Risk string

// The risks, as --accept spells them.
const (
	Rejects      Risk = "rejects"
	Divergence   Risk = "divergence"
	ChangedInput Risk = "input"
	EmptyMeter   Risk = "empty"
	FailedRun    Risk = "failed"
	Overwritten  Risk = "overwritten"
)

// Risks lists them all.
var Risks = []Risk{Rejects, Divergence, ChangedInput, EmptyMeter, FailedRun, Overwritten}

// Options say which month to close, and in spite of what.
type Options struct {
	Period string // YYYY-MM
	Accept []Risk
	DryRun bool
}

// Statement is the lines of one close.
type Statement struct {
	RunID  string // empty if nothing was written
	Period string
	// WasClosed says that an earlier close wrote these lines.
	WasClosed bool
	Lines     []tables.Line
}

// Totals returns what the lines come to in each currency.
func (s *Statement) Totals() map[string]*big.Rat {
	totals := map[string]*big.Rat{}
	for _, line := range s.Lines {
		if totals[line.Currency] == nil {
			totals[line.Currency] = new(big.Rat)
		}
		total := totals[line.Currency]
		total.Add(total, decimal.FromBytes(line.Amount[:]).Rat())
	}
	return totals
}

// ErrNoPrices follows the name of a config.
var ErrNoPrices = errors.New("has no prices, so the month would close for good with nothing to bill; " +
	"add a prices: list")

// Close freezes a month into statement lines, with adjustments for the closed months whose final
// numbers have changed. It holds the backfills' lock, so no number changes meanwhile.
func Close(ctx context.Context, s run.Setup, o Options) (*Statement, error) {
	if len(s.Config.Prices) == 0 {
		return nil, ErrNoPrices
	}
	var statement *Statement
	err := s.WithExistingRun(ctx, tables.Backfill, func(r *run.Run) (err error) {
		statement, err = closeLocked(ctx, r, o)
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(statement.Lines, compareLines)
	return statement, nil
}

func closeLocked(ctx context.Context, r *run.Run, o Options) (*Statement, error) {
	reader, err := r.Warehouse.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	m := newMonth(r.Config, r.Before, o.Period)
	if m.isClosed(m.period) {
		lines, err := pricing.Billed(ctx, reader, "period = '"+m.period+"'")
		return &Statement{Period: m.period, WasClosed: true, Lines: lines}, err
	}
	// A close has a kind of its own, but shares the backfills' revisions.
	r.Row.Kind = tables.Close
	r.Row.RunID = strings.Replace(r.Row.RunID, tables.Backfill, tables.Close, 1)
	r.Row.Note = new("close " + m.period)
	r.SetRange(m.span())

	if err := checkReady(m, r.Job.Now); err != nil {
		return nil, refusal(m.period, err)
	}
	if !slices.Contains(o.Accept, Divergence) {
		reconciled, err := reconcileIfNeeded(ctx, r.Setup, reader, m)
		if err != nil {
			return nil, err
		}
		if reconciled { // a reader may see only what was published when it opened
			reader, err = r.Warehouse.Read(ctx)
			if err != nil {
				return nil, err
			}
			defer reader.Close()
		}
	}

	b := &bill{month: m, run: r.Row}
	err = errors.Join(b.addUsage(ctx, reader), checkRisks(ctx, reader, m, o.Accept), b.addAdjustments(ctx, reader))
	if err != nil {
		return nil, refusal(m.period, err)
	}
	if o.DryRun {
		return &Statement{Period: m.period, Lines: b.lines}, nil
	}
	return publish(ctx, r, b)
}

// checkRisks returns each risk that the month has and the user has not accepted.
func checkRisks(ctx context.Context, reader warehouse.Reader, m month, accepted []Risk) error {
	checks := map[Risk]func() error{
		Rejects:      func() error { return checkRejects(ctx, reader, m) },
		Divergence:   func() error { return checkDivergence(ctx, reader, m) },
		ChangedInput: func() error { return checkDating(m) },
		EmptyMeter:   func() error { return checkEmpty(ctx, reader, m) },
		FailedRun:    func() error { return checkFailed(m) },
		Overwritten:  func() error { return checkOverwritten(m) },
	}
	var found []error
	for _, risk := range Risks {
		if !slices.Contains(accepted, risk) {
			found = append(found, checks[risk]())
		}
	}
	return errors.Join(found...)
}

func publish(ctx context.Context, r *run.Run, b *bill) (*Statement, error) {
	staged, err := run.StageRows(r.Writer.Staging(), tables.StatementRows, b.lines)
	if err != nil {
		return nil, err
	}
	if err := r.Publish(ctx, tables.Published, staged, &tables.Catalog{Closings: b.closings}); err != nil {
		return nil, err
	}
	return &Statement{RunID: r.Row.RunID, Period: b.month.period, Lines: b.lines}, nil
}

// refusal lists the reasons, one a line.
func refusal(period string, reasons error) error {
	return fmt.Errorf("%s cannot be closed:\n  %s", period, strings.ReplaceAll(reasons.Error(), "\n", "\n  "))
}

// compareLines orders by tenant, and then puts the newest month first.
func compareLines(a, b tables.Line) int {
	return cmp.Or(
		cmp.Compare(a.TenantID, b.TenantID),
		cmp.Compare(b.ForPeriod, a.ForPeriod),
		cmp.Compare(a.Meter, b.Meter),
		cmp.Compare(a.Dimensions, b.Dimensions),
		cmp.Compare(a.Unit, b.Unit),
	)
}
