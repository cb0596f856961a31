package main

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"tallyline/internal/query"
	"tallyline/io/warehouse"
	"tallyline/schemas/config"
)

func newUsage() *cobra.Command {
	var (
		flags    selectionFlags
		question query.UsageQuestion
	)
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Show a meter's value over the last minutes, or any range",
		Long: `Usage shows a meter's exact value, as a total or by minute, hour, day or month. It takes final numbers
where a backfill covers a window, else fast ones, and says which: fast, final or mixed.

Each unit has rows of its own. A bucket without events has no row.`,
		Example: `  tallyline usage --meter clicks --last 60m --where ad_id=ad_1 --where country=DE
  tallyline usage --meter api_calls --period 2026-03 --by day --timezone Asia/Tokyo --group-by tenant_id`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.ask(cmd, func(c *config.Config, a *query.Answers) (_ *answerTable, err error) {
				if question.Selection, question.Zone, err = flags.selection(cmd, c); err != nil {
					return nil, err
				}
				if question.By == "total" {
					question.By = query.Total
				}
				usage, err := a.Usage(cmd.Context(), question)
				if err != nil {
					return nil, err
				}
				return usageSheet(usage, question), nil
			})
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar((*string)(&question.By), "by", "total",
		"a row for each `BUCKET`: total, window, minute, hour, day or month")
	cmd.Flags().StringSliceVar(&question.GroupBy, "group-by", nil,
		"a row for each value of a dimension, or of tenant_id; the `NAME`s can be several")
	return cmd
}

func usageSheet(usage *query.Usage, question query.UsageQuestion) *answerTable {
	own := []string{"from", "to", "unit", "value", "events", "source"}
	s := &answerTable{
		names:  slices.Concat(own[:2], question.GroupBy, own[2:]),
		remark: remarkOn(usage.Heading, question.Zone, len(usage.Rows)),
	}
	for i, name := range question.GroupBy {
		if slices.Contains(own, name) {
			s.names[2+i] = "dimensions." + name
		}
	}
	for _, row := range usage.Rows {
		cells := []warehouse.Cell{
			warehouse.TextCell(row.From.Format(time.RFC3339)),
			warehouse.TextCell(row.To.Format(time.RFC3339)),
		}
		for _, name := range question.GroupBy {
			cells = append(cells, warehouse.OptionalCell(row.Group[name]))
		}
		s.rows = append(s.rows, append(cells, readingCells(row.Unit, row.Reading)...))
	}
	return s
}
