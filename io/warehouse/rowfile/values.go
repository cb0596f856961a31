package rowfile

import (
	"errors"
	"fmt"
	"io"

	"tallyline/schemas/calendar"

	"github.com/parquet-go/parquet-go"
)

// EachValues visits the named columns of each row of a file. It is for large files, since
// Each fills structs by reflection. The values are valid until the next visit.
func EachValues(path string, names []string, visit func([]parquet.Value) error) error {
	opened, file, err := open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	columns := make([]int, len(names))
	values := make([]parquet.Value, len(names))
	for i, name := range names {
		leaf, ok := opened.Schema().Lookup(name)
		columns[i] = leaf.ColumnIndex
		if !ok {
			return fmt.Errorf("%s has no column %s", path, name)
		}
	}
	batch := make([]parquet.Row, 256)
	for _, group := range opened.RowGroups() {
		rows := group.Rows()
		for err == nil {
			var n int
			n, err = rows.ReadRows(batch)
			for _, row := range batch[:n] {
				for i, column := range columns {
					values[i] = row[column]
				}
				if err := visit(values); err != nil {
					return errors.Join(err, rows.Close())
				}
			}
		}
		if closeErr := rows.Close(); err != io.EOF || closeErr != nil {
			return fmt.Errorf("%s is damaged: %w", path, errors.Join(err, closeErr))
		}
		err = nil
	}
	return nil
}

// LastDay returns the largest value of a date column, by the file's statistics.
func LastDay(path, name string) (last calendar.Day, err error) {
	opened, file, err := open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	leaf, found := opened.Schema().Lookup(name)
	for _, group := range opened.RowGroups() {
		_, largest, known := group.ColumnChunks()[leaf.ColumnIndex].(*parquet.FileColumnChunk).Bounds()
		if !found || !known {
			return 0, fmt.Errorf("%s has no statistics for %s", path, name)
		}
		last = max(last, calendar.Day(largest.Int32()))
	}
	return last, nil
}
