package clear

import (
	"cmp"
	"sync"

	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/decimal"
	"tallyline/schemas/document"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// rowBuffer gathers the rows of one file. It encodes them a few at a time, while they are in a core's cache.
type rowBuffer[R any] struct {
	file    rowfile.Draft[R]
	rows    []R                  // not yet encoded
	numbers [][decimal.Size]byte // that those rows point to
}

func (b *rowBuffer[R]) add(row R) {
	const few = 256
	b.rows = append(b.rows, row)
	if len(b.rows) == few {
		b.encode()
	}
}

func (b *rowBuffer[R]) encode() {
	b.file.Add(b.rows)
	b.rows = b.rows[:0]
	b.numbers = b.numbers[:0]
}

// number returns a value for a column of the next row, without allocating it.
func (b *rowBuffer[R]) number(d decimal.Decimal) tables.Number {
	b.numbers = append(b.numbers, [decimal.Size]byte{})
	n := &b.numbers[len(b.numbers)-1]
	d.AppendBytes(n[:0])
	return n
}

func (b *rowBuffer[R]) optional(o document.Optional) tables.Number {
	if !o.Valid {
		return nil
	}
	return b.number(o.Decimal)
}

// write begins to write the file, if it has at least so many rows.
func (b *rowBuffer[R]) write(w *fileWriter, table tables.Table[R], least int) {
	if b.file.Len()+len(b.rows) < least {
		return
	}
	b.encode()
	file := b.file
	b.file = rowfile.Draft[R]{}
	w.busy.Wait()
	w.busy.Go(func() {
		path, err := file.Write(w.dir, table)
		w.written = append(w.written, tally.Output{Table: table.Name, Path: path})
		w.err = cmp.Or(w.err, err)
	})
}

// fileWriter writes one file at a time in the background, so that no core waits for the disk to sync.
type fileWriter struct {
	dir     string
	busy    sync.WaitGroup
	written []tally.Output
	err     error
}
