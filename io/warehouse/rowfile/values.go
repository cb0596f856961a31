package rowfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"tallyline/io/blob"
)

// EachValues visits the named columns of each row of a file. It is for large files, since
// Each fills structs by reflection. The values are valid until the next visit.
func EachValues(path string, names []string, visit func([]parquet.Value) error) error {
	file, err := blob.At(path).Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	opened, err := parquet.OpenFile(file, file.Size(), parquet.SkipBloomFilters(true), parquet.SkipPageIndex(true), parquet.ReadBufferSize(1<<20))
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	columns, values := make([]int, len(names)), make([]parquet.Value, len(names))
	for i, name := range names {
		leaf, ok := opened.Schema().Lookup(name)
		if columns[i] = leaf.ColumnIndex; !ok {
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
