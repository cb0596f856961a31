package main

import (
	"context"
	"errors"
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
usage_members, top_by_window, event_detail, quota_status, rejects, late_events, divergence,
statement_lines, allocations, settlement_entries, bill_status, arrears, runs and coverage.
A local warehouse speaks DuckDB's SQL.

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
			return printQuery(cmd, location, format, func(warehouse.Reader) (string, error) { return args[0], nil })
		},
	}
	addWarehouseFlag(cmd, &location)
	addFormatFlag(cmd, &format)
	return cmd
}

func withReader(ctx context.Context, location string, do func(warehouse.Reader) error) error {
	house, err := openWarehouse(location)
	if err != nil {
		return err
	}
	reader, err := house.Read(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	return do(reader)
}

func printQuery(cmd *cobra.Command, location, format string, query func(warehouse.Reader) (string, error)) error {
	printer, err := newResultPrinter(cmd.OutOrStdout(), format)
	if err != nil {
		return err
	}
	return withReader(cmd.Context(), location, func(reader warehouse.Reader) error {
		sql, err := query(reader)
		if err == nil {
			err = reader.Query(cmd.Context(), sql, printer.header, printer.row)
		}
		if err != nil {
			return err
		}
		return printer.end()
	})
}
