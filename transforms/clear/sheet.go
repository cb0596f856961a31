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

// sheet gathers one table's rows. It encodes them a few at a time, while they are in a core's cache.
type sheet[R any] struct {
	table   tables.Table[R]
	file    rowfile.Draft[R]
	rows    []R
	numbers [][decimal.Size]byte // of those rows
}

func (s *sheet[R]) add(row R) {
	const few = 256
	s.rows = append(s.rows, row)
	if len(s.rows) == few {
		s.encode()
	}
}

func (s *sheet[R]) encode() {
	s.file.Add(s.rows)
	s.rows, s.numbers = s.rows[:0], s.numbers[:0]
}

// number returns a column of the next row.
func (s *sheet[R]) number(d decimal.Decimal) tables.Number {
	s.numbers = append(s.numbers, [decimal.Size]byte{})
	n := &s.numbers[len(s.numbers)-1]
	d.AppendBytes(n[:0])
	return n
}

func (s *sheet[R]) optional(o document.Optional) tables.Number {
	if !o.Valid {
		return nil
	}
	return s.number(o.Decimal)
}

// stage begins to write a file if there are at least so many rows.
func (s *sheet[R]) stage(dir string, least int, by *courier) {
	if s.file.Len()+len(s.rows) < least {
		return
	}
	s.encode()
	file := s.file
	s.file = rowfile.Draft[R]{}
	by.busy.Wait()
	by.busy.Go(func() {
		path, err := file.Write(dir, s.table)
		by.written, by.err = append(by.written, tally.Output{Table: s.table.Name, Path: path}), cmp.Or(by.err, err)
	})
}

// courier writes one file at a time in the background, so that no core waits for the disk to sync.
type courier struct {
	busy    sync.WaitGroup
	written []tally.Output
	err     error
}
