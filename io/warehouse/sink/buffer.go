package sink

import (
	"slices"

	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// A file holds the rows of one table and day, so that a run can publish some of its days.
type fileKey struct {
	table string
	day   calendar.Day
}

// pending is the rows of one file, until it is written.
type pending interface {
	len() int
	recycle()
	write(dir string) (string, error)
}

type pendingRows[R any] struct {
	table tables.Table[R]
	parts [][]R
	rows  int
}

func (p *pendingRows[R]) len() int { return p.rows }

func (p *pendingRows[R]) recycle() {
	for _, part := range p.parts {
		tables.Recycle(part)
	}
}

func (p *pendingRows[R]) write(dir string) (string, error) {
	return rowfile.Write(dir, p.table, p.parts...)
}

const (
	fileRows     = 1 << 17
	bufferedRows = 1 << 18
)

// buffer holds rows, without copying them, until they make a file that is worth writing.
type buffer struct {
	files map[fileKey]pending
	rows  int
	flush func(tally.Output, pending)
}

func add[R any](b *buffer, table tables.Table[R], rows []R, dayOf func(*R) calendar.Day) {
	for len(rows) > 0 {
		key := fileKey{table.Name, dayOf(&rows[0])}
		n := 1
		for n < len(rows) && dayOf(&rows[n]) == key.day {
			n++
		}
		part := rows
		if n < len(rows) {
			part = slices.Clone(rows[:n]) // otherwise it would be recycled with the rest still in it
		}
		rows = rows[n:]

		file, ok := b.files[key].(*pendingRows[R])
		if !ok {
			file = &pendingRows[R]{table: table}
			b.files[key] = file
		}
		weight := weigh(part)
		file.parts = append(file.parts, part)
		file.rows += weight
		b.rows += weight
		if file.rows >= fileRows {
			b.flushFile(key)
		} else if b.rows >= bufferedRows {
			b.flushFile(b.largest())
		}
	}
}

// weigh counts a long row as the number of usual ones that take as much memory.
func weigh[R any](rows []R) int {
	const usualBytes = 128
	weight := len(rows)
	blocks, _ := any(rows).([]tables.Identities)
	for i := range blocks {
		weight += len(blocks[i].Halves) / usualBytes
	}
	rejects, _ := any(rows).([]tables.Reject)
	for i := range rejects {
		weight += len(rejects[i].Raw) / usualBytes
	}
	return weight
}

func (b *buffer) largest() (largest fileKey) {
	most := 0
	for key, file := range b.files {
		if file.len() > most {
			largest, most = key, file.len()
		}
	}
	return largest
}

func (b *buffer) flushFile(key fileKey) {
	b.rows -= b.files[key].len()
	b.flush(tally.Output{Table: key.table, Day: key.day}, b.files[key])
	delete(b.files, key)
}

func (b *buffer) flushAll() {
	for key := range b.files {
		b.flushFile(key)
	}
}
