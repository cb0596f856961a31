package rowfile

import (
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"tallyline/io/blob"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// File is a Parquet file that is open for reading.
type File struct {
	*parquet.File
	io.Closer
	path string
}

// Open reads a file's footer. The caller closes the file.
func Open(path string) (*File, error) {
	stored, err := blob.At(path).Open(path)
	if err != nil {
		return nil, err
	}
	buffer := min(max(stored.Size()/8, 4<<10), 1<<20)
	if blob.IsRemote(path) { // there each read is a request
		buffer = 2 << 20
	}
	opened, err := parquet.OpenFile(stored, stored.Size(),
		parquet.SkipBloomFilters(true), parquet.SkipPageIndex(true), parquet.ReadBufferSize(int(buffer)))
	if err != nil {
		_ = stored.Close() // it was only read
		return nil, damaged(path, err)
	}
	return &File{File: opened, Closer: stored, path: path}, nil
}

func damaged(path string, cause error) error { return fmt.Errorf("%s is damaged: %w", path, cause) }

// Each visits a file's rows, some at a time. They are valid until the next visit.
func Each[R any](path string, visit func([]R) error) error {
	file, err := Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader := parquet.NewGenericReader[R](file.File)
	defer reader.Close()
	rows := make([]R, min(file.NumRows()+1, tables.BatchRows))
	return eachBatch(path, reader.Read, rows, visit)
}

// eachBatch fills a buffer and visits it, until read has no more rows.
func eachBatch[R any](path string, read func([]R) (int, error), buffer []R, visit func([]R) error) error {
	for {
		n, readErr := read(buffer)
		if readErr != nil && readErr != io.EOF {
			return damaged(path, readErr)
		}
		if err := visit(buffer[:n]); err != nil || readErr == io.EOF {
			return err
		}
	}
}

// EachRow visits the rows as Parquet's own values, some at a time. They are valid until the next visit.
func (f *File) EachRow(visit func([]parquet.Row) error) error {
	buffer := make([]parquet.Row, 256)
	for _, group := range f.RowGroups() {
		rows := group.Rows()
		err := eachBatch(f.path, rows.ReadRows, buffer, visit)
		_ = rows.Close() // they were only read
		if err != nil {
			return err
		}
	}
	return nil
}

// EachValues visits the named columns of each row of a file. It is for large files, since
// Each fills structs by reflection. The values are valid until the next visit.
func EachValues(path string, names []string, visit func([]parquet.Value) error) error {
	file, err := Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	columns := make([]int, len(names))
	for i, name := range names {
		leaf, ok := file.Schema().Lookup(name)
		if !ok {
			return fmt.Errorf("%s has no column %s", path, name)
		}
		columns[i] = leaf.ColumnIndex
	}
	values := make([]parquet.Value, len(names))
	return file.EachRow(func(rows []parquet.Row) error {
		for _, row := range rows {
			for i, column := range columns {
				values[i] = row[column]
			}
			if err := visit(values); err != nil {
				return err
			}
		}
		return nil
	})
}

// Bounds returns the least and the greatest value of a column, by a row group's statistics. They are
// not known if the column is absent or has a NULL.
func Bounds(group parquet.RowGroup, name string) (least, greatest parquet.Value, known bool) {
	leaf, found := group.Schema().Lookup(name)
	if !found {
		return least, greatest, false
	}
	chunk, ok := group.ColumnChunks()[leaf.ColumnIndex].(*parquet.FileColumnChunk)
	if !ok || chunk.NullCount() > 0 {
		return least, greatest, false
	}
	return chunk.Bounds()
}

// LastDay returns the greatest value of a date column, by the file's statistics.
func LastDay(path, name string) (last calendar.Day, err error) {
	file, err := Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for _, group := range file.RowGroups() {
		_, greatest, known := Bounds(group, name)
		if !known {
			return 0, fmt.Errorf("%s has no statistics for %s", path, name)
		}
		last = max(last, calendar.Day(greatest.Int32()))
	}
	return last, nil
}
