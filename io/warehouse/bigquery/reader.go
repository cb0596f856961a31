package bigquery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"

	gcp "cloud.google.com/go/bigquery"
	"github.com/parquet-go/parquet-go"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/tables"
)

// reader sees, in each query, the commits that were there when that query began.
type reader struct {
	connection
	settings warehouse.Settings
}

// Read implements warehouse.Warehouse.
func (d *Dataset) Read(ctx context.Context) (warehouse.Reader, error) {
	r, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// open writes nothing, so that those who may only query can call it.
func (d *Dataset) open(ctx context.Context) (reader, error) {
	c, err := d.connect()
	if err != nil {
		return reader{}, err
	}
	has, err := c.readSettings(ctx)
	if hasStatus(err, http.StatusNotFound) {
		return reader{}, &warehouse.AbsentError{Location: c.String()}
	} else if err != nil {
		return reader{}, err
	}
	return reader{c, has.settings()}, has.settings().CheckFormat()
}

func (r reader) Dialect() tables.Dialect { return r.dialect() }

func (r reader) Settings() warehouse.Settings { return r.settings }

func (reader) Close() error { return nil }

func (r reader) Query(
	ctx context.Context, sql string, header func([]string) error, row func([]warehouse.Cell) error,
) error {
	if err := r.checkSelect(ctx, sql); err != nil {
		return err
	}
	var schema gcp.Schema
	var cells []warehouse.Cell
	begin := func(found gcp.Schema) error {
		schema = found
		cells = make([]warehouse.Cell, len(schema))
		return header(namesOf(schema))
	}
	visit := func(values []gcp.Value) error {
		for i, value := range values {
			cells[i] = cellOf(value, schema[i])
		}
		return row(cells)
	}
	return r.query(ctx, "query", sql, begin, visit)
}

var plainSelect = regexp.MustCompile(`(?i)^[\s(]*(SELECT|WITH)\b[^;]*;?\s*$`)

// checkSelect keeps a mistyped statement from changing the tables. It asks BigQuery about any SQL
// that is not plainly one query.
func (r reader) checkSelect(ctx context.Context, sql string) error {
	if plainSelect.MatchString(sql) {
		return nil
	}
	return r.call(ctx, "query", func(ctx context.Context) error {
		query := r.newQuery(sql)
		query.DryRun = true
		job, err := query.Run(ctx)
		if err != nil {
			return err
		}
		if err := job.LastStatus().Err(); err != nil {
			return err
		}
		if details := queryStatistics(job); details != nil && details.StatementType == "SELECT" {
			return nil
		}
		return errors.New("that is not one SELECT, and only Tallyline's runs may change a warehouse")
	})
}

func (r reader) Export(ctx context.Context, sql, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return r.export(ctx, "export from", sql, filepath.Join(dir, "rows"+rowfile.Extension))
}

// export writes a query's result into one Parquet file.
func (c connection) export(ctx context.Context, action, sql, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close() // only matters after an error
	var rows *rowWriter
	var columns []tables.Column
	var converted []parquet.Value
	begin := func(schema gcp.Schema) (err error) {
		if columns, err = columnsOf(schema); err != nil {
			return err
		}
		rows = newRowWriter(file, columns)
		converted = make([]parquet.Value, len(columns))
		return nil
	}
	visit := func(values []gcp.Value) (err error) {
		for i, value := range values {
			if converted[i], err = parquetValue(value); err != nil {
				return fmt.Errorf("exporting the column %s: %w", columns[i].Name, err)
			}
		}
		return rows.write(converted)
	}
	if err := c.query(ctx, action, sql, begin, visit); err != nil {
		return err
	}
	if err := rows.close(); err != nil {
		return err
	}
	return file.Close()
}
