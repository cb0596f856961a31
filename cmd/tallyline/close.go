package main

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tallyline/io/warehouse"

	"tallyline/internal/billing"
	"tallyline/schemas/currency"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
)

func newClose() *cobra.Command {
	var (
		common   pipelineFlags
		month    rangeFlags
		options  billing.CloseOptions
		accepted []string
		format   string
	)
	cmd := &cobra.Command{
		Use:   "close --period YYYY-MM",
		Short: "Freeze a billing month into statement lines",
		Long: `Close prices a month's final numbers, and writes the view statement_lines. Lines never change: if
later runs change a closed month, the next close carries adjustments. Closing again only shows the lines.

It refuses a month that has not ended, is not wholly backfilled, has stale days, mixes definitions of
a meter, or has usage that the prices do not fit; and, unless accepted, one with rejects, with
unexplained divergence, with a priced meter that counts none of its events, or whose input dates records
unlike a closed month's. If the month has not been reconciled since its last backfill, it does that first.`,
		Example: `  tallyline close --period 2026-03 --dry-run
  tallyline close --period 2026-03 --format csv > statements.csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, what := range accepted {
				option := map[string]*bool{
					"rejects": &options.AcceptRejects, "divergence": &options.AcceptDivergence,
					"input": &options.AcceptInput, "empty": &options.AcceptEmpty,
				}[what]
				if option == nil {
					return wrongCall("--accept %q is not one of rejects, divergence, input, empty", what)
				}
				*option = true
			}
			options.Period = month.period
			out := bufio.NewWriter(cmd.OutOrStdout())
			printer, err := newResultPrinter(out, format)
			if err != nil {
				return err
			}
			setup, err := common.setup(cmd)
			if err != nil {
				return err
			}
			if _, err := month.span(cmd, setup.Config); err != nil {
				return err
			}
			if len(setup.Config.Prices) == 0 {
				return wrongCall("%s has no prices, so the month would close for good with nothing to bill; add a prices: list", common.config)
			}
			statement, err := billing.Close(cmd.Context(), setup, options)
			if err != nil {
				return err
			}
			summary := summariseStatement(statement)
			if common.json {
				return printJSON(cmd.OutOrStdout(), summary)
			}
			err = errors.Join(printLines(printer, statement.Lines), out.Flush())
			summary.print(remarksTo(cmd, format))
			return err
		},
	}
	cmd.Flags().StringVar(&month.period, "period", "", "the billing month, as `YYYY-MM`")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "show the lines, and write nothing")
	cmd.Flags().StringSliceVar(&accepted, "accept", nil, "close in spite of `rejects`, divergence, a changed input or an empty meter; the flag can repeat")
	cmd.Flags().BoolVar(&common.json, "json", false, "print the summary as one JSON object, in place of the lines")
	addFormatFlag(cmd, &format)
	addBookFlags(cmd, &common)
	cobra.CheckErr(cmd.MarkFlagRequired("period"))
	return cmd
}

func spellAmount(amount *big.Rat, code string) string {
	digits, _ := currency.MinorDigits(code) // the config was validated
	return amount.FloatString(digits)
}

func printLines(printer resultPrinter, lines []tables.Line) error {
	number := func(text string) warehouse.Cell { return warehouse.Cell{Kind: warehouse.Decimal, Text: text} }
	err := printer.header([]string{"period", "tenant_id", "meter", "dimensions", "unit", "kind", "for_period", "quantity", "unit_price", "per", "amount", "currency"})
	for i := 0; i < len(lines) && err == nil; i++ {
		l := &lines[i]
		err = printer.row([]warehouse.Cell{
			warehouse.TextCell(l.Period), warehouse.TextCell(l.TenantID), warehouse.TextCell(l.Meter), warehouse.TextCell(l.Dimensions), warehouse.TextCell(l.Unit), warehouse.TextCell(l.Kind), warehouse.TextCell(l.ForPeriod),
			number(decimal.FromBytes(l.Quantity[:]).String()), number(decimal.FromBytes(l.UnitPrice[:]).String()),
			number(decimal.FromBytes(l.Per[:]).String()),
			number(spellAmount(decimal.FromBytes(l.Amount[:]).Rat(), l.Currency)), warehouse.TextCell(l.Currency),
		})
	}
	return cmp.Or(err, printer.end())
}

type statementSummary struct {
	RunID       string            `json:"run_id,omitempty"`
	Period      string            `json:"period"`
	State       string            `json:"state"` // closed, already_closed or preview
	Lines       int               `json:"lines"`
	Adjustments int               `json:"adjustments"`
	Totals      map[string]string `json:"totals"` // by currency
}

func summariseStatement(s *billing.Statement) *statementSummary {
	summary := &statementSummary{RunID: s.RunID, Period: s.Period, State: "closed", Lines: len(s.Lines), Totals: map[string]string{}}
	if s.Before {
		summary.State = "already_closed"
	} else if s.RunID == "" {
		summary.State = "preview"
	}
	totals := map[string]*big.Rat{}
	for _, line := range s.Lines {
		if line.Kind == tables.AdjustmentLine {
			summary.Adjustments++
		}
		totals[line.Currency] = new(big.Rat).Add(cmp.Or(totals[line.Currency], new(big.Rat)), decimal.FromBytes(line.Amount[:]).Rat())
	}
	for code, total := range totals {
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
	what := map[string]string{"closed": "is closed", "already_closed": "was closed already", "preview": "is still open, and would close with"}[s.State]
	say(w, "%s %s: %s.", s.Period, what, strings.Join(parts, ", "))
}
