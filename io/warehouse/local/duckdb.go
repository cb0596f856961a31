//go:build cgo

package local

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2" // registers the driver

	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

// duckDB is a database of its own, in memory.
type duckDB struct {
	db    *sql.DB
	spill string
}

func openDuckDB(ctx context.Context, script string) (_ *duckDB, err error) {
	r := new(duckDB)
	if r.spill, err = os.MkdirTemp("", "tallyline-"); err != nil {
		return nil, err
	}
	if r.db, err = sql.Open("duckdb", "?autoinstall_known_extensions=false"); err != nil {
		return nil, errors.Join(err, os.Remove(r.spill))
	}
	if _, err := r.db.ExecContext(ctx, "SET GLOBAL TimeZone = 'UTC'; SET temp_directory = "+quote(r.spill)+";"+macros+script); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *duckDB) Close() error { return errors.Join(r.db.Close(), os.RemoveAll(r.spill)) }

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// merge writes the rows of some files into one, less those that others supersede. It leaves the
// stream all cores but one.
func merge(ctx context.Context, table tables.Description, files []stored, merged string) error {
	r, err := openDuckDB(ctx, fmt.Sprintf(
		"SET threads = 1; SET memory_limit = '512MB'; COPY (%s QUALIFY ROW_NUMBER() OVER (PARTITION BY %s ORDER BY %s) = 1 ORDER BY %[2]s) TO %[4]s (FORMAT parquet)",
		selectTable(table, files), table.Key, table.Newest, quote(merged)))
	if err != nil {
		return err
	}
	return r.Close()
}

func (r *duckDB) query(ctx context.Context, query string, header func([]string) error, row func([]warehouse.Cell) error) error {
	rows, err := r.db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	names := make([]string, len(columns))
	scanners := make([]cellScanner, len(columns))
	targets := make([]any, len(columns))
	cells := make([]warehouse.Cell, len(columns))
	for i, column := range columns {
		scanners[i] = cellScanner{cell: &cells[i], typeName: column.DatabaseTypeName()}
		names[i], targets[i] = column.Name(), &scanners[i]
	}
	for err = header(names); err == nil && rows.Next(); {
		if err = rows.Scan(targets...); err == nil {
			err = row(cells)
		}
	}
	return errors.Join(err, rows.Err())
}
