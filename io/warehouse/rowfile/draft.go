package rowfile

import (
	"bytes"
	"cmp"

	"github.com/parquet-go/parquet-go"

	"tallyline/io/blob"
	"tallyline/schemas/tables"
)

// Draft encodes rows in memory until they are written as one file. The zero value is empty.
type Draft[R any] struct {
	writer *parquet.GenericWriter[R]
	file   *bytes.Buffer
	rows   int
	err    error
}

// Add encodes rows, which the caller may then reuse.
func (d *Draft[R]) Add(rows []R) {
	if d.writer == nil {
		d.file = new(bytes.Buffer)
		d.writer = newWriter[R](d.file)
	}
	_, err := d.writer.Write(rows)
	d.rows += len(rows)
	d.err = cmp.Or(d.err, err)
}

// Len returns the number of rows.
func (d *Draft[R]) Len() int { return d.rows }

// Write stores the rows so far as the function Write does, and empties the draft.
func (d *Draft[R]) Write(dir string, table tables.Table[R]) (string, error) {
	d.Add(nil)
	defer func() { *d = Draft[R]{} }()
	if err := cmp.Or(d.err, d.writer.Close()); err != nil {
		return "", err
	}
	return store(dir, table.Name, blob.Bytes(d.file.Bytes()))
}
