package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"tallyline/io/warehouse"
)

func newQuery() *cobra.Command {
	var location, format string
	cmd := &cobra.Command{
		Use:   "query SQL",
		Short: "Run SQL over the views",
		Long: `Query runs SQL over the views: usage, usage_fast, usage_final, usage_daily, usage_monthly,
usage_members, rejects, late_events, divergence, runs and coverage. A local warehouse speaks DuckDB's SQL.

The format json is one object a line, with decimals as strings and times in RFC 3339 UTC.`,
		Example: `  tallyline query 'SELECT * FROM usage_monthly ORDER BY value DESC LIMIT 10'
  tallyline query --format csv 'SELECT reason, source, position FROM rejects' > rejects.csv`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || strings.TrimSpace(args[0]) == "" {
				return errors.New("give the SQL as one argument, in quotes")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			house, err := openWarehouse(location)
			if err != nil {
				return err
			}
			return printQuery(cmd.Context(), cmd.OutOrStdout(), house, format, args[0])
		},
	}
	addWarehouseFlag(cmd, &location)
	cmd.Flags().StringVar(&format, "format", "table", "table, csv or json")
	return cmd
}

func printQuery(ctx context.Context, w io.Writer, house warehouse.Warehouse, format, sql string) error {
	out := bufio.NewWriter(w)
	printer, err := newResultPrinter(out, format)
	if err != nil {
		return err
	}
	reader, err := house.Read(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := reader.Query(ctx, sql, printer.header, printer.row); err != nil {
		return err
	}
	return errors.Join(printer.end(), out.Flush())
}
