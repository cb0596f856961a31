package query

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
	"tallyline/schemas/keyed"
	"tallyline/schemas/wire"
)

// block is one side's rows of a meter in some windows. Rows name their series by number.
type block struct {
	blockKey
	span   calendar.Span
	window int64

	serial  int64 // of the snapshot whose files it has read
	loading *task
	used    time.Time

	series keyed.Table[struct{}]
	// columns has the tenant, the unit and then each dimension, of each series.
	columns   []column
	labels    []string // of the dimensions
	windows   [blockWindows]windowRows
	groupings map[string]*grouping
	key       []byte
}

const (
	tenantAt = iota
	unitAt
	dimensionsAt
)

// column numbers one field's values. Those of a dimension are spelled as in JSON.
type column struct {
	values keyed.Table[struct{}]
	of     []int32 // by series
	// lacking says that some series is from before the meter had the dimension.
	lacking bool
}

// windowRows follows the view usage_fast: the lineage of the last run to write is the current one.
type windowRows struct {
	lastRun string
	current *rowSet
	rowSets map[string]*rowSet // by lineage
}

// rowSet has a row for each series of one window and lineage.
type rowSet struct {
	series  []int32
	events  []int64
	numbers []decimal.Decimal // unless the aggregation reads no value
	times   []int64           // if the aggregation is Timed
	// odd says that it has a row without a value, or of another aggregation.
	odd bool
	// definition is that of all its rows.
	definition string

	rows    map[int32]int32 // by series, while it is being written to
	written time.Time
}

func newBlock(key blockKey, span calendar.Span, window time.Duration) *block {
	b := &block{blockKey: key, span: span, window: int64(window), groupings: map[string]*grouping{}}
	for _, name := range key.meter.Dimensions() {
		b.labels = append(b.labels, label(name))
	}
	b.columns = make([]column, dimensionsAt+len(b.labels))
	return b
}

func (b *block) rowSetOf(window int64, run, lineage string) *rowSet {
	w := &b.windows[(window-b.span.From)/b.window]
	if w.rowSets == nil {
		w.rowSets = map[string]*rowSet{}
	}
	if w.rowSets[lineage] == nil {
		w.rowSets[lineage] = new(rowSet)
	}
	if run > w.lastRun {
		w.lastRun = run
		w.current = w.rowSets[lineage]
	}
	w.rowSets[lineage].written = time.Now()
	return w.rowSets[lineage]
}

// rowOf returns the next row for a series that has none.
func (s *rowSet) rowOf(series int32) int {
	if s.rows == nil {
		s.rows = make(map[int32]int32, len(s.series))
		for row, known := range s.series {
			s.rows[known] = int32(row)
		}
	}
	row, known := s.rows[series]
	if !known {
		row = int32(len(s.series))
		s.rows[series] = row
	}
	return int(row)
}

func (b *block) seriesOf(tenant, unit, dimensions []byte) int32 {
	b.key = append(wire.AppendBytes(wire.AppendBytes(b.key[:0], tenant), unit), dimensions...)
	series, fresh := b.series.Find(b.key)
	if fresh {
		b.columns[tenantAt].add(tenant)
		b.columns[unitAt].add(unit)
		for i, label := range b.labels {
			value := memberOf(dimensions, label)
			b.columns[dimensionsAt+i].add(value)
			b.columns[dimensionsAt+i].lacking = b.columns[dimensionsAt+i].lacking || value == nil
		}
	}
	return int32(series)
}

func (c *column) add(value []byte) {
	number, _ := c.values.Find(value)
	c.of = append(c.of, int32(number))
}

// memberOf returns the JSON after a label in an object that a writer spelled, or nil.
func memberOf(object []byte, label string) []byte {
	for rest := object[min(1, len(object)):]; len(rest) > 1; {
		key := min(tokenLength(rest)+1, len(rest))
		end := key + tokenLength(rest[key:])
		if string(rest[:key]) == label {
			return rest[key:end]
		}
		rest = rest[min(end+1, len(rest)):]
	}
	return nil
}

// tokenLength measures the string or the null with which text begins.
func tokenLength(text []byte) int {
	if bytes.HasPrefix(text, []byte("null")) {
		return len("null")
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

func (b *block) columnAt(f field) int {
	if f.kind == tenantField {
		return tenantAt
	}
	return dimensionsAt + slices.Index(b.labels, label(f.name))
}

func (b *block) spelling(at int, series int32) []byte {
	return b.columns[at].values.Key(int(b.columns[at].of[series]))
}

// textOf undoes the spelling of a field's value.
func textOf(f field, spelled []byte) (text string) {
	switch {
	case f.kind == tenantField:
		return string(spelled)
	case len(spelled) > 1 && spelled[0] == '"' && bytes.IndexByte(spelled, '\\') < 0:
		return string(spelled[1 : len(spelled)-1])
	}
	_ = json.Unmarshal(spelled, &text) // which a writer made
	return text
}

// trim frees what only writing needs, of the rowSets last written before a time.
func (b *block) trim(before time.Time) {
	for i := range b.windows {
		for _, s := range b.windows[i].rowSets {
			if s.written.Before(before) {
				s.rows = nil
			}
		}
	}
}

// size estimates the block's bytes.
func (b *block) size() int {
	const perEntry = 48 // in a table, with a short key
	size := 1024 + b.series.Len()*(perEntry+24*len(b.labels)+4*len(b.columns))
	for i := range b.columns {
		size += b.columns[i].values.Len() * perEntry
	}
	for _, g := range b.groupings {
		size += 4*len(g.of) + g.groups.Len()*perEntry
	}
	for i := range b.windows {
		for _, s := range b.windows[i].rowSets {
			size += 12*cap(s.events) + decimal.Size*cap(s.numbers) + 8*cap(s.times) + 16*len(s.rows)
		}
	}
	return size
}
