package main

import (
	"errors"
	"io"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tallyline/internal/billing"
	"tallyline/io/warehouse"
	"tallyline/schemas/currency"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
)

const closeHelp = `Close prices a month's final numbers, and writes the view statement_lines. Lines never change: if
later runs change a closed month, the next close carries adjustments. Closing again only shows the lines.

It refuses a month that has not ended, is not wholly backfilled, has stale days, mixes definitions of
a meter, or has usage that the prices do not fit; and, unless accepted, one with rejects, with
unexplained divergence, with a priced meter that counts none of its events, or whose input dates records
unlike a closed month's. It also refuses, unless accepted, after a failed backfill that no later one has
made up for, and while a day keeps numbers from a file that seems to have been edited since.

If the month has not been reconciled since its last backfill, it does that first.`

type closeFlags struct {
	common   pipelineFlags
	month    rangeFlags
	accepted []string
	dryRun   bool
	format   string
}

func newClose() *cobra.Command {
	var f closeFlags
	cmd := &cobra.Command{
		Use:   "close --period YYYY-MM",
		Short: "Freeze a billing month into statement lines",
		Long:  closeHelp,
		Example: `  tallyline close --period 2026-03 --dry-run
  tallyline close --period 2026-03 --format csv > statements.csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.month.period, "period", "", "the billing month, as `YYYY-MM`")
	flags.BoolVar(&f.dryRun, "dry-run", false, "show the lines, and write nothing")
	flags.StringSliceVar(&f.accepted, "accept", nil,
		"close in spite of a `RISK`: rejects, divergence, input, empty, failed or overwritten; the flag can repeat")
	flags.BoolVar(&f.common.json, "json", false, "print the summary as one JSON object, in place of the lines")
	addFormatFlag(cmd, &f.format)
	addWriterFlags(cmd, &f.common)
	cobra.CheckErr(cmd.MarkFlagRequired("period"))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("accept", oneOf(riskNames()...)))
	return cmd
}

func (f *closeFlags) run(cmd *cobra.Command) error {
	risks, err := parseRisks(f.accepted)
	if err != nil {
		return err
	}
	printer, err := newResultPrinter(cmd.OutOrStdout(), f.format)
	if err != nil {
		return err
	}
	setup, err := f.common.setup(cmd)
	if err != nil {
		return err
	}
	if _, err := f.month.span(cmd, setup.Config); err != nil {
		return err
	}

	options := billing.Options{Period: f.month.period, Accept: risks, DryRun: f.dryRun}
	statement, err := billing.Close(cmd.Context(), setup, options)
	if errors.Is(err, billing.ErrNoPrices) {
		return wrongCall("%s %w", f.common.config, err)
	}
	if err != nil {
		return err
	}
	summary := summariseStatement(statement)
	if f.common.json {
		return printJSON(cmd.OutOrStdout(), summary)
	}
	err = printRows(printer, lineColumns, statement.Lines, lineCells)
	summary.print(remarksTo(cmd, f.format))
	return err
}

func riskNames() (names []string) {
	for _, risk := range billing.Risks {
		names = append(names, string(risk))
	}
	return names
}

func parseRisks(names []string) ([]billing.Risk, error) {
	known := riskNames()
	var risks []billing.Risk
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, wrongCall("--accept %q is not one of %s", name, strings.Join(known, ", "))
		}
		risks = append(risks, billing.Risk(name))
	}
	return risks, nil
}

// spellAmount gives an amount as many decimals as its currency has.
func spellAmount(amount *big.Rat, code string) string {
	digits, _ := currency.MinorDigits(code) // the config was validated
	return amount.FloatString(digits)
}

var lineColumns = []string{
	"period", "tenant_id", "meter", "dimensions", "unit", "kind", "for_period",
	"quantity", "unit_price", "per", "amount", "currency",
}

func lineCells(line tables.Line) []warehouse.Cell {
	text := warehouse.TextCell[string]
	number := func(digits string) warehouse.Cell { return warehouse.Cell{Kind: warehouse.Decimal, Text: digits} }
	return []warehouse.Cell{
		text(line.Period),
		text(line.TenantID),
		text(line.Meter),
		text(line.Dimensions),
		text(line.Unit),
		text(line.Kind),
		text(line.ForPeriod),
		number(decimal.FromBytes(line.Quantity[:]).String()),
		number(decimal.FromBytes(line.UnitPrice[:]).String()),
		number(decimal.FromBytes(line.Per[:]).String()),
		number(spellAmount(decimal.FromBytes(line.Amount[:]).Rat(), line.Currency)),
		text(line.Currency),
	}
}

type statementSummary struct {
	RunID       string            `json:"run_id,omitempty"`
	Period      string            `json:"period"`
	State       string            `json:"state"` // a key of statementStates
	Lines       int               `json:"lines"`
	Adjustments int               `json:"adjustments"`
	Totals      map[string]string `json:"totals"` // by currency
}

// statementStates has the words for each state.
var statementStates = map[string]string{
	"closed":         "is closed",
	"already_closed": "was closed already",
	"preview":        "is still open, and would close with",
}

func summariseStatement(s *billing.Statement) *statementSummary {
	summary := &statementSummary{RunID: s.RunID, Period: s.Period, Lines: len(s.Lines), Totals: map[string]string{}}
	switch {
	case s.WasClosed:
		summary.State = "already_closed"
	case s.RunID == "":
		summary.State = "preview"
	default:
		summary.State = "closed"
	}
	for _, line := range s.Lines {
		if line.Kind == tables.AdjustmentLine {
			summary.Adjustments++
		}
	}
	for code, total := range s.Totals() {
		summary.Totals[code] = spellAmount(total, code)
	}
	return summary
}

func (s *statementSummary) print(w io.Writer) {
	parts := []string{counted(s.Lines, "line")}
	if s.Adjustments > 0 {
		parts[0] += " with " + counted(s.Adjustments, "adjustment")
	}
	for _, code := range slices.Sorted(maps.Keys(s.Totals)) {
		parts = append(parts, s.Totals[code]+" "+code)
	}
	say(w, "%s %s: %s.", s.Period, statementStates[s.State], strings.Join(parts, ", "))
}
