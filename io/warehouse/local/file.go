package local

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go"

	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// File is a file of one table in a Snapshot.
type File struct {
	stored
	folder *Folder
	serial int64 // of the first snapshot that had it

	mutex  sync.Mutex
	groups []rowGroup // nil until described, and fixed from then on
}

// rowGroup is the size of a file's row group, and the windows in which its rows may lie.
type rowGroup struct {
	windows calendar.Span
	rows    int64
}

// open checks the file first. It returns fs.ErrNotExist for detail that has expired and gone.
func (f *File) open(do func(*parquet.File) error) error {
	if _, err := f.folder.requireWhole([]stored{f.stored}); err != nil {
		return err
	}
	return openParquet(f.path(), do)
}

func openParquet(path string, do func(*parquet.File) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	opened, err := parquet.OpenFile(file, info.Size(),
		parquet.SkipBloomFilters(true), parquet.SkipPageIndex(true), parquet.ReadBufferSize(32<<10))
	if err == nil {
		err = do(opened)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}

// describe reads the file's footer, once.
func (f *File) describe(days calendar.Calendar) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.groups != nil {
		return nil
	}
	return f.open(func(opened *parquet.File) error {
		f.groups = []rowGroup{}
		for _, group := range opened.RowGroups() {
			f.groups = append(f.groups, rowGroup{windows: windowsOf(group, days), rows: group.NumRows()})
		}
		return nil
	})
}

// windowsOf goes by a row group's statistics. Without any, it may have rows of all windows.
func windowsOf(group parquet.RowGroup, days calendar.Calendar) calendar.Span {
	if first, last, known := rowfile.Bounds(group, "window_start"); known {
		return calendar.Span{
			From: tables.Micros(first.Int64()).Nanos(),
			To:   tables.Micros(last.Int64()).Nanos() + int64(days.Window),
		}
	}
	if first, last, known := rowfile.Bounds(group, "day"); known {
		return calendar.Span{
			From: days.Span(calendar.Day(first.Int32())).From,
			To:   days.Span(calendar.Day(last.Int32())).To,
		}
	}
	return calendar.Always
}

// Windows returns those that the file may have rows of.
func (f *File) Windows() calendar.Spans {
	spans := make([]calendar.Span, len(f.groups))
	for i, group := range f.groups {
		spans[i] = group.windows
	}
	return calendar.Union(spans...)
}

func (g rowGroup) touches(spans []calendar.Span) bool {
	return slices.ContainsFunc(spans, func(span calendar.Span) bool { return !g.windows.Intersect(span).Empty() })
}

// Rows returns how many rows Each would visit.
func (f *File) Rows(spans ...calendar.Span) (rows int64) {
	for _, group := range f.groups {
		if group.touches(spans) {
			rows += group.rows
		}
	}
	return rows
}

// Each visits the rows of all row groups that touch the spans, some at a time, as a slice of values
// for each named column. It decodes no other column. The values are valid until the next visit.
func (f *File) Each(spans calendar.Spans, names []string, visit func(columns [][]parquet.Value) error) error {
	return f.open(func(opened *parquet.File) error {
		for i, group := range opened.RowGroups() {
			if !f.groups[i].touches(spans) {
				continue
			}
			if err := eachOfGroup(group, names, visit); err != nil {
				return err
			}
		}
		return nil
	})
}

func eachOfGroup(group parquet.RowGroup, names []string, visit func([][]parquet.Value) error) error {
	cursors := make([]cursor, len(names))
	columns := make([][]parquet.Value, len(names))
	for i, name := range names {
		leaf, ok := group.Schema().Lookup(name)
		if !ok {
			return fmt.Errorf("it has no column %s", name)
		}
		cursors[i].pages = group.ColumnChunks()[leaf.ColumnIndex].Pages()
		defer cursors[i].close()
	}
	for left := int(group.NumRows()); left > 0; {
		n := left
		for i := range cursors {
			if err := cursors[i].fill(); err != nil {
				return fmt.Errorf("its column %s is damaged: %w", names[i], err)
			}
			n = min(n, len(cursors[i].unread))
		}
		for i := range cursors {
			columns[i] = cursors[i].unread[:n]
			cursors[i].unread = cursors[i].unread[n:]
		}
		if err := visit(columns); err != nil {
			return err
		}
		left -= n
	}
	return nil
}

// cursor reads one column. It keeps a page for as long as its values may be in use.
type cursor struct {
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
	buffer [256]parquet.Value
	unread []parquet.Value
}

func (c *cursor) fill() error {
	for len(c.unread) == 0 {
		if c.values == nil {
			parquet.Release(c.page)
			var err error
			if c.page, err = c.pages.ReadPage(); err != nil {
				return err
			}
			c.values = c.page.Values()
		}
		n, err := c.values.ReadValues(c.buffer[:])
		c.unread = c.buffer[:n]
		if errors.Is(err, io.EOF) {
			c.values = nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) close() {
	parquet.Release(c.page)
	_ = c.pages.Close() // they were only read
}
