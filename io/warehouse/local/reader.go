//go:build cgo

package local

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	_ "github.com/duckdb/duckdb-go/v2" // registers the driver

	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

// reader is a DuckDB of its own, in memory, whose views list the files that were published when it
// opened. It takes no lock, and writers never wait for it.
type reader struct {
	db       *sql.DB
	spill    string
	settings warehouse.Settings
	// define makes the views, which a reader that is never asked anything can do without.
	define func() error
}

// Read implements warehouse.Warehouse.
func (f *Folder) Read(ctx context.Context) (warehouse.Reader, error) {
	if _, err := f.readableSettings(); err != nil { // or any folder would be listed
		return nil, err
	}
	byTable, listErr := f.list()
	settings, err := f.readableSettings() // which the first of those numbers may just have fixed
	if err = cmp.Or(err, listErr); err != nil {
		return nil, err
	}
	r, err := openDuckDB(ctx, "")
	if err != nil {
		return nil, err
	}
	r.settings = settings
	r.define = sync.OnceValue(func() error {
		if err := r.defineViews(context.WithoutCancel(ctx), byTable); err != nil {
			return fmt.Errorf("opening %s: %w", f.dir, err)
		}
		return nil
	})
	return r, nil
}

func openDuckDB(ctx context.Context, script string) (_ *reader, err error) {
	r := new(reader)
	if r.spill, err = os.MkdirTemp("", "tallyline-"); err != nil {
		return nil, err
	}
	if r.db, err = sql.Open("duckdb", "?autoinstall_known_extensions=false"); err != nil {
		return nil, errors.Join(err, os.Remove(r.spill))
	}
	if _, err := r.db.ExecContext(ctx, "SET GLOBAL TimeZone = 'UTC'; SET temp_directory = "+quote(r.spill)+";"+script); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *reader) Dialect() tables.Dialect { return dialect }

func (r *reader) Settings() warehouse.Settings { return r.settings }

func (r *reader) Close() error { return errors.Join(r.db.Close(), os.RemoveAll(r.spill)) }

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

var columnTypes = map[tables.ColumnType]string{
	tables.Text: "VARCHAR", tables.Integer: "BIGINT", tables.Boolean: "BOOLEAN", tables.Decimal: "DECIMAL(38, 18)",
	tables.Date: "DATE", tables.Timestamp: "TIMESTAMPTZ",
}

var globEscaper = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func selectFiles(table tables.Description, paths []string) string {
	quoted := make([]string, len(paths))
	for i, path := range paths {
		quoted[i] = quote(globEscaper.Replace(path))
	}
	return fmt.Sprintf("SELECT * FROM read_parquet([%s], hive_partitioning = false, union_by_name = %t)", strings.Join(quoted, ", "), table.Widened)
}

func selectTable(table tables.Description, paths []string) string {
	if len(paths) > 0 && !table.Widened {
		return selectFiles(table, paths)
	}
	var parts []string
	for _, column := range table.Columns {
		parts = append(parts, fmt.Sprintf(`NULL::%s AS "%s"`, columnTypes[column.Type], column.Name))
	}
	empty := "SELECT " + strings.Join(parts, ", ") + " WHERE false"
	if len(paths) > 0 {
		return fmt.Sprintf("SELECT * FROM (%s UNION ALL BY NAME %s)", empty, selectFiles(table, paths))
	}
	return empty
}

// merge writes the rows of some files into one, less those that others supersede. It leaves the
// stream all cores but one.
func merge(ctx context.Context, table tables.Description, paths []string, merged string) error {
	r, err := openDuckDB(ctx, fmt.Sprintf(
		"SET threads = 1; SET memory_limit = '512MB'; COPY (%s QUALIFY ROW_NUMBER() OVER (PARTITION BY %s ORDER BY %s) = 1 ORDER BY %[2]s) TO %[4]s (FORMAT parquet)",
		selectFiles(table, paths), table.Key, table.Newest, quote(merged)))
	if err != nil {
		return err
	}
	return r.Close()
}

// defineViews does without detail that has expired and been deleted since it was listed.
func (r *reader) defineViews(ctx context.Context, byTable map[string][]string) error {
	_, err := r.db.ExecContext(ctx, macros)
	for err == nil {
		var script string
		if script, err = definitions(byTable, r.settings); err != nil {
			break
		}
		if _, err = r.db.ExecContext(ctx, script); err == nil {
			break
		}
		for _, table := range tables.Expiring() {
			if listed := byTable[table]; slices.ContainsFunc(listed, gone) {
				byTable[table], err = slices.DeleteFunc(listed, gone), nil
			}
		}
	}
	return err
}

func definitions(byTable map[string][]string, settings warehouse.Settings) (string, error) {
	var script strings.Builder
	for _, table := range tables.All() {
		fmt.Fprintf(&script, "CREATE OR REPLACE VIEW %s AS %s;\n", table.Name, selectTable(table, byTable[table.Name]))
	}
	views, err := tables.Views(dialect, settings.Window)
	for _, view := range views {
		fmt.Fprintf(&script, "CREATE OR REPLACE VIEW %s AS %s;\n", view.Name, view.SQL)
	}
	return script.String(), err
}

func (r *reader) Export(ctx context.Context, query, dir string) error {
	if err := r.define(); err != nil {
		return err
	}
	_, err := r.db.ExecContext(ctx, fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet, PER_THREAD_OUTPUT, COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 256)", query, quote(dir)))
	return err
}

func (r *reader) Query(ctx context.Context, query string, header func([]string) error, row func([]warehouse.Cell) error) error {
	if err := r.define(); err != nil {
		return err
	}
	return r.query(ctx, query, header, row)
}

func (r *reader) query(ctx context.Context, query string, header func([]string) error, row func([]warehouse.Cell) error) error {
	rows, err := r.db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	names, scanners, targets := make([]string, len(columns)), make([]cellScanner, len(columns)), make([]any, len(columns))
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
