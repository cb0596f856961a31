package rowfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
	"unsafe"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

const (
	magic = "PAR1"
	// stride is the number of rows that each column takes in turn, while they are in a core's cache.
	stride = 256
)

// encoder keeps the memory of one file's columns for the next.
type encoder struct {
	*layout
	rows    int64
	columns []chunk
	pager   pager
	out     bufio.Writer
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

func newEncoder(l *layout, err error) *encoder {
	e := encoders.Get().(*encoder)
	if err == nil && l.fields == nil {
		err = errors.New("internal error: a column has a type that cannot be written")
	}
	if e.layout, e.rows, e.pager.err = l, 0, err; err != nil {
		e.layout = new(layout)
	}
	e.columns = slices.Grow(e.columns[:0], len(e.fields))[:len(e.fields)]
	for i := range e.columns {
		e.columns[i].reset(&e.fields[i], &e.pager)
	}
	return e
}

// add takes at most a stride of rows.
func (e *encoder) add(rows unsafe.Pointer, n int) {
	e.rows += int64(n)
	for i := range e.columns {
		e.columns[i].add(rows, e.size, n)
	}
}

// writeTo writes a Parquet file of one row group.
func (e *encoder) writeTo(w io.Writer) error {
	columns, footer := e.columns, e.footer
	footer.NumRows = e.rows
	e.out.Reset(w)
	_, _ = e.out.WriteString(magic) // Flush returns the errors of all writes
	if footer.NumRows > 0 {
		group := format.RowGroup{NumRows: footer.NumRows, FileOffset: int64(len(magic))}
		for i := range columns {
			meta := columns[i].writeTo(&e.out, group.FileOffset+group.TotalCompressedSize)
			meta.NumValues = footer.NumRows
			group.Columns = append(group.Columns, format.ColumnChunk{MetaData: meta})
			group.TotalByteSize, group.TotalCompressedSize = group.TotalByteSize+meta.TotalUncompressedSize, group.TotalCompressedSize+meta.TotalCompressedSize
		}
		footer.RowGroups = []format.RowGroup{group}
	}
	end, err := thrift.Marshal(new(thrift.CompactProtocol), &footer)
	_, _ = e.out.Write(append(binary.LittleEndian.AppendUint32(end, uint32(len(end))), magic...))
	return errors.Join(e.pager.err, err, e.out.Flush())
}
