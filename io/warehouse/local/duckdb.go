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

// openDuckDB opens a database with the macros of the dialect, and runs a script in it.
func openDuckDB(ctx context.Context, script string) (*duckDB, error) {
	spill, err := os.MkdirTemp("", "tallyline-")
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	if err != nil {
		return nil, errors.Join(err, os.Remove(spill))
	}
	duck := &duckDB{db: db, spill: spill}
	settings := "SET GLOBAL TimeZone = 'UTC'; SET temp_directory = " + quote(spill) + ";"
	if _, err := db.ExecContext(ctx, settings+macros+script); err != nil {
		return nil, errors.Join(err, duck.Close())
	}
	return duck, nil
}

func (d *duckDB) Close() error { return errors.Join(d.db.Close(), os.RemoveAll(d.spill)) }

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// mergeScript takes the rows, their key, their order from the newest, and the file to write. It leaves
// all cores but one to the stream.
const mergeScript = `SET threads = 1;
SET memory_limit = '512MB';
COPY (
  %[1]s QUALIFY ROW_NUMBER() OVER (PARTITION BY %[2]s ORDER BY %[3]s) = 1 ORDER BY %[2]s
) TO %[4]s (FORMAT parquet)`

// merge writes the rows of some files into one, less those that others supersede.
func merge(ctx context.Context, table tables.Description, files []stored, merged string) error {
	script := fmt.Sprintf(mergeScript, selectTable(table, files), table.Key, table.Newest, quote(merged))
	duck, err := openDuckDB(ctx, script)
	if err != nil {
		return err
	}
	return duck.Close()
}

func (d *duckDB) query(
	ctx context.Context, query string, header func([]string) error, row func([]warehouse.Cell) error,
) error {
	rows, err := d.db.QueryContext(ctx, query)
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
		names[i] = column.Name()
		targets[i] = &scanners[i]
	}
	if err := header(names); err != nil {
		return err
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := row(cells); err != nil {
			return err
		}
	}
	return rows.Err()
}
