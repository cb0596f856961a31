package rowfile

import (
	"errors"
	"io"
	"strings"
	"unsafe"

	"github.com/parquet-go/parquet-go"

	"tallyline/schemas/decimal"
)

// rowReader is what Each needs of the library's reader.
type rowReader[R any] interface {
	Read(rows []R) (int, error)
	io.Closer
}

// newReader leaves to the library the files whose values must be converted.
func newReader[R any](file *parquet.File) rowReader[R] {
	l, err := layoutOf[R]()
	if err != nil || l.fields == nil {
		return parquet.NewGenericReader[R](file)
	}
	d := &decoder[R]{size: l.size, left: file.NumRows()}
	for i := range l.fields {
		f := &l.fields[i]
		leaf, found := file.Schema().Lookup(f.name)
		if !found {
			continue
		}
		if leaf.MaxRepetitionLevel > 0 || !sameValues(leaf.Node.Type(), f.column) {
			return parquet.NewGenericReader[R](file)
		}
		d.columns = append(d.columns, cursor{field: f, groups: file.RowGroups(), index: leaf.ColumnIndex})
	}
	return d
}

func sameValues(has, wanted parquet.Type) bool {
	plain := func(t parquet.Type) bool { return t.String() == "INT64" || t.String() == "INT(64,true)" }
	return has.Kind() == wanted.Kind() && has.Length() == wanted.Length() && (has.String() == wanted.String() || plain(has) && plain(wanted))
}

// decoder fills rows column by column. A column that the file lacks has its zero value.
type decoder[R any] struct {
	columns []cursor
	size    uintptr
	left    int64
	values  [stride]parquet.Value
}

func (d *decoder[R]) Read(rows []R) (int, error) {
	rows = rows[:min(int64(len(rows)), d.left)]
	clear(rows)
	for i := range d.columns {
		for done := 0; done < len(rows); {
			values, err := d.columns[i].next(d.values[:min(stride, len(rows)-done)])
			if err != nil {
				return 0, err
			}
			d.columns[i].set(unsafe.Pointer(&rows[done]), d.size, values)
			done += len(values)
		}
	}
	if d.left -= int64(len(rows)); d.left == 0 {
		return len(rows), io.EOF
	}
	return len(rows), nil
}

func (d *decoder[R]) Close() (err error) {
	for i := range d.columns {
		err = errors.Join(err, d.columns[i].close())
	}
	return err
}

// cursor reads one column through all row groups.
type cursor struct {
	*field
	index  int
	groups []parquet.RowGroup // those to come
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
}

// next returns at least one value. They are valid until the next call.
func (c *cursor) next(buffer []parquet.Value) (_ []parquet.Value, err error) {
	for err == nil {
		switch {
		case c.values != nil:
			var n int
			if n, err = c.values.ReadValues(buffer); err == io.EOF {
				c.values, err = nil, nil
			}
			if n > 0 {
				return buffer[:n], err
			}
		case c.pages != nil:
			parquet.Release(c.page)
			if c.page, err = c.pages.ReadPage(); err == nil {
				c.values = c.page.Values()
			} else if c.page = nil; err == io.EOF {
				err = c.close()
			}
		case len(c.groups) > 0:
			c.pages, c.groups = c.groups[0].ColumnChunks()[c.index].Pages(), c.groups[1:]
		default:
			err = io.ErrUnexpectedEOF
		}
	}
	return nil, err
}

func (c *cursor) close() (err error) {
	if parquet.Release(c.page); c.pages != nil {
		err = c.pages.Close()
	}
	c.page, c.pages = nil, nil
	return err
}

// set copies values into as many rows of a size. What those point to is never used again.
func (f *field) set(rows unsafe.Pointer, size uintptr, values []parquet.Value) {
	switch f.column.Kind() {
	case parquet.ByteArray:
		var texts strings.Builder
		length := 0
		for i := range values {
			length += len(values[i].ByteArray())
		}
		texts.Grow(length)
		setEach(f, rows, size, values, func(v *parquet.Value) string {
			start := texts.Len()
			texts.Write(v.ByteArray())
			return texts.String()[start:]
		})
	case parquet.FixedLenByteArray:
		setEach(f, rows, size, values, func(v *parquet.Value) [decimal.Size]byte { return [decimal.Size]byte(v.ByteArray()) })
	case parquet.Int64:
		setEach(f, rows, size, values, (*parquet.Value).Int64)
	case parquet.Int32:
		setEach(f, rows, size, values, (*parquet.Value).Int32)
	default:
		setEach(f, rows, size, values, (*parquet.Value).Boolean)
	}
}

func setEach[T any](f *field, rows unsafe.Pointer, size uintptr, values []parquet.Value, of func(*parquet.Value) T) {
	var held []T
	if f.optional {
		held = make([]T, len(values))
	}
	for i := range values {
		switch place := unsafe.Add(rows, uintptr(i)*size+f.offset); {
		case values[i].IsNull():
		case f.optional:
			held[i] = of(&values[i])
			*(**T)(place) = &held[i]
		default:
			*(*T)(place) = of(&values[i])
		}
	}
}
