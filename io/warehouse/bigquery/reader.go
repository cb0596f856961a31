package bigquery

import (
	"context"
	"errors"
	"fmt"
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
	c, err := d.connect()
	if err != nil {
		return nil, err
	}
	settings, err := c.checkReadable(ctx)
	if err != nil {
		return nil, err
	}
	return reader{c, settings}, nil
}

func (r reader) Dialect() tables.Dialect { return r.dialect() }

func (r reader) Settings() warehouse.Settings { return r.settings }

func (reader) Close() error { return nil }

func (r reader) Query(ctx context.Context, sql string, header func([]string) error, row func([]warehouse.Cell) error) error {
	if err := r.checkSelect(ctx, sql); err != nil {
		return err
	}
	var schema gcp.Schema
	var cells []warehouse.Cell
	return r.query(ctx, "query", sql, func(found gcp.Schema) error {
		schema = found
		cells = make([]warehouse.Cell, len(found))
		names := make([]string, len(schema))
		for i, field := range schema {
			names[i] = field.Name
		}
		return header(names)
	}, func(values []gcp.Value) error {
		for i, value := range values {
			cells[i] = cellOf(value, schema[i])
		}
		return row(cells)
	})
}

var plainSelect = regexp.MustCompile(`(?i)^[\s(]*(SELECT|WITH)\b[^;]*;?\s*$`)

// checkSelect keeps a slip from changing the tables. BigQuery is asked about what is not plainly one query.
func (r reader) checkSelect(ctx context.Context, sql string) error {
	if plainSelect.MatchString(sql) {
		return nil
	}
	return r.call(ctx, "query", func(ctx context.Context) error {
		query := r.newQuery(sql)
		query.DryRun = true
		job, err := query.Run(ctx)
		if err == nil {
			err = job.LastStatus().Err()
		}
		if err != nil {
			return err
		}
		if statistics := job.LastStatus().Statistics; statistics != nil {
			if details, ok := statistics.Details.(*gcp.QueryStatistics); ok && details.StatementType == "SELECT" {
				return nil
			}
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
	var rows *rowWriter
	var columns []tables.Column
	var converted []parquet.Value
	err = c.query(ctx, action, sql, func(schema gcp.Schema) (err error) {
		if columns, err = columnsOf(schema); err == nil {
			rows = newRowWriter(file, columns)
			converted = make([]parquet.Value, len(columns))
		}
		return err
	}, func(values []gcp.Value) (err error) {
		for i, value := range values {
			if converted[i], err = parquetValue(value); err != nil {
				return fmt.Errorf("exporting the column %s: %w", columns[i].Name, err)
			}
		}
		return rows.write(converted)
	})
	if err == nil {
		err = rows.close()
	}
	return errors.Join(err, file.Close())
}
