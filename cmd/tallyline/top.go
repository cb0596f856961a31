package main

import (
	"time"

	"github.com/spf13/cobra"

	"tallyline/internal/query"
	"tallyline/io/warehouse"
	"tallyline/schemas/config"
)

func newTop() *cobra.Command {
	var (
		flags    selectionFlags
		question query.TopQuestion
	)
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show who or what used the most of a meter",
		Long: `Top ranks the values of a dimension, or the tenants, by their exact value over the whole range.
Ties go by key, and each unit is ranked apart. The view top_by_window has each window's own list.`,
		Example: `  tallyline top --meter clicks --last 5m --by ad_id -n 100 --where country=DE
  tallyline top --meter api_calls --period 2026-03 --by tenant_id`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("n") && question.N < 1 {
				return wrongCall("-n is at least 1")
			}
			return flags.ask(cmd, func(c *config.Config, a *query.Answers) (_ *answerTable, err error) {
				var zone *time.Location
				if question.Selection, zone, err = flags.selection(cmd, c); err != nil {
					return nil, err
				}
				top, err := a.Top(cmd.Context(), question)
				if err != nil {
					return nil, err
				}
				s := &answerTable{
					names:  []string{"rank", "key", "unit", "value", "events", "source"},
					remark: remarkOn(top.Heading, zone, len(top.Rows)),
				}
				for _, row := range top.Rows {
					place := []warehouse.Cell{warehouse.IntegerCell(row.Rank), warehouse.OptionalCell(row.Key)}
					s.rows = append(s.rows, append(place, readingCells(row.Unit, row.Reading)...))
				}
				return s, nil
			})
		},
	}
	flags.addTo(cmd)
	cmd.Flags().StringVar(&question.By, "by", "",
		"the `NAME` of a dimension, or tenant_id (default the meter's top.by, else tenant_id)")
	cmd.Flags().IntVarP(&question.N, "n", "n", 0, "the `NUMBER` of places (default the meter's top.n, else 10)")
	return cmd
}
