package files

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"tallyline/schemas/event"
	"tallyline/schemas/wire"
)

// rowSpeller spells each Parquet row as a JSON object with dotted keys, so that one decoder reads all
// typed formats.
type rowSpeller struct {
	leaves []leaf

	// Of the current row:
	starts  []int                                 // where each column's values begin
	indexes [parquet.MaxRepetitionLevel + 1]int32 // of the current value, by repetition level
	entries [parquet.MaxRepetitionLevel + 1]int32 // how many its column has begun, at each level or above
	name    []byte
}

// leaf is a column of values, and the steps that name each of them.
type leaf struct {
	steps []step
	label []byte // the key in JSON, unless it varies
	spell valueSpeller
	isKey bool
}

// step is a name, or else the position in the list or map that repeats at a level.
type step struct {
	name      string
	level     int
	keyColumn int // of a map, else -1
}

func newRowSpeller(root *parquet.Column) *rowSpeller {
	s := &rowSpeller{leaves: leavesOf(root, nil)}
	s.starts = make([]int, len(s.leaves))
	for i := range s.leaves {
		if l := &s.leaves[i]; !slices.ContainsFunc(l.steps, func(s step) bool { return s.level > 0 }) {
			l.label = s.appendLabel(nil, l.steps, nil)
		}
	}
	return s
}

func leavesOf(column *parquet.Column, steps []step) []leaf {
	if column.Leaf() {
		return []leaf{{steps: steps, spell: spellerOf(column.Type())}}
	}
	var leaves []leaf
	for _, child := range column.Columns() {
		entries := child.Columns()
		position := step{level: child.MaxRepetitionLevel(), keyColumn: -1}
		wrapper := child.Repeated() && len(steps) > 0 && len(column.Columns()) == 1
		list := wrapper && column.Type().LogicalType() != nil // or else a struct whose only field repeats
		switch {
		case wrapper && len(entries) == 2 && entries[0].Name() == "key" && entries[0].Leaf():
			position.keyColumn = entries[0].Index()
			leaves = append(leaves, leaf{spell: spellerOf(entries[0].Type()), isKey: true})
			leaves = append(leaves, leavesOf(entries[1], slices.Concat(steps, []step{position}))...)
			// "array" and "_tuple" are older writers' names for an element.
		case list && len(entries) == 1 && child.Name() != "array" && child.Name() != column.Name()+"_tuple":
			leaves = append(leaves, leavesOf(entries[0], slices.Concat(steps, []step{position}))...)
		case list:
			leaves = append(leaves, leavesOf(child, slices.Concat(steps, []step{position}))...)
		case child.Repeated():
			leaves = append(leaves, leavesOf(child, slices.Concat(steps, []step{{name: child.Name()}, position}))...)
		default:
			leaves = append(leaves, leavesOf(child, slices.Concat(steps, []step{{name: child.Name()}}))...)
		}
	}
	return leaves
}

// appendRow stops short once the row is too long for a record.
func (s *rowSpeller) appendRow(dst []byte, row parquet.Row) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for i := 0; i < len(row) && len(dst)-start <= event.MaxRecordBytes; i++ {
		value := row[i]
		l := &s.leaves[value.Column()]
		if l.label == nil || l.isKey {
			s.locate(value, i, len(l.steps))
		}
		if value.IsNull() || l.isKey {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if l.label != nil {
			dst = append(dst, l.label...)
		} else {
			dst = s.appendLabel(dst, l.steps, row)
		}
		if l.spell != nil {
			dst = append(l.spell(append(dst, '"'), value), '"')
		} else {
			dst = appendText(dst, textOf(value))
		}
	}
	return append(dst, "}\n"...)
}

// appendText does not quote what is too long for a record anyway: escapes could make it six times as long.
func appendText(dst, text []byte) []byte {
	if len(text) >= event.MaxRecordBytes {
		return append(dst, bytes.ReplaceAll(text, []byte("\n"), []byte(" "))...)
	}
	return wire.AppendQuoted(dst, text)
}

// locate follows the values of a column that repeats.
func (s *rowSpeller) locate(value parquet.Value, at, depth int) {
	level := value.RepetitionLevel()
	if level == 0 {
		s.starts[value.Column()] = at
		clear(s.entries[:depth+1])
	}
	s.indexes[level]++
	clear(s.indexes[level+1 : max(level, depth)+1])
	for ; level <= depth; level++ {
		s.entries[level]++
	}
}

func (s *rowSpeller) appendLabel(dst []byte, steps []step, row parquet.Row) []byte {
	s.name = s.name[:0]
	for i, step := range steps {
		if i > 0 {
			s.name = append(s.name, '.')
		}
		switch {
		case step.level == 0:
			s.name = append(s.name, step.name...)
		case step.keyColumn < 0:
			s.name = strconv.AppendInt(s.name, int64(s.indexes[step.level]), 10)
		default:
			s.appendKey(step.keyColumn, row[s.starts[step.keyColumn]+int(s.entries[step.level])-1])
		}
	}
	return append(appendText(dst, s.name), ':')
}

func (s *rowSpeller) appendKey(column int, key parquet.Value) {
	switch spell := s.leaves[column].spell; {
	case key.Column() != column:
		panic("a map has more values than keys") // as the library reports damage
	case spell != nil:
		s.name = spell(s.name, key)
	default:
		s.name = append(s.name, textOf(key)...)
	}
}
