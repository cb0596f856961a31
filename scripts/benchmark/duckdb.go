package main

import (
	"context"
	"database/sql"

	_ "github.com/duckdb/duckdb-go/v2" // registers the driver
	"github.com/spf13/cobra"
)

const duckDBCommand = "duckdb"

// duckDB runs a script in a child process, so that it pays for starting and ending as tallyline does.
func (r *rig) duckDB(ctx context.Context, dir, script string) (sample, error) {
	return measure(ctx, dir, r.self, duckDBCommand, "--", script)
}

// newDuckDB returns the command that the child runs.
func newDuckDB() *cobra.Command {
	return &cobra.Command{
		Use:    duckDBCommand + " SQL",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
			if err != nil {
				return err
			}
			defer db.Close()
			_, err = db.ExecContext(cmd.Context(), args[0])
			return err
		},
	}
}
