package files

import (
	"bytes"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
	"tallyline/schemas/wire"
)

// rowSpeller spells each Parquet row as a JSON object with dotted keys, so that one decoder reads all
// typed formats.
type rowSpeller struct {
	leaves  []leaf
	columns [][]parquet.Value
}

// leaf is a column of values, and the steps that name each of them.
type leaf struct {
	steps []step
	kind  parquet.Type
	isKey bool
}

// step is a name, or else the position in the list or map that repeats at a level.
type step struct {
	name      string
	level     int
	keyColumn int // of a map, else -1
}

func leavesOf(column *parquet.Column, steps []step) []leaf {
	if column.Leaf() {
		return []leaf{{steps: steps, kind: column.Type()}}
	}
	var leaves []leaf
	for _, child := range column.Columns() {
		entries, position := child.Columns(), step{level: child.MaxRepetitionLevel(), keyColumn: -1}
		wrapper := child.Repeated() && len(steps) > 0 && len(column.Columns()) == 1
		switch {
		case wrapper && len(entries) == 2 && entries[0].Name() == "key" && entries[0].Leaf() && position.level == 1:
			position.keyColumn = entries[0].Index()
			leaves = append(leaves, leaf{kind: entries[0].Type(), isKey: true})
			leaves = append(leaves, leavesOf(entries[1], slices.Concat(steps, []step{position}))...)
		case wrapper && len(entries) == 1:
			leaves = append(leaves, leavesOf(entries[0], slices.Concat(steps, []step{position}))...)
		case wrapper:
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
func (p *rowSpeller) appendRow(dst []byte, row parquet.Row) []byte {
	row.Range(func(column int, values []parquet.Value) bool {
		p.columns[column] = values
		return true
	})
	dst = append(dst, '{')
	start := len(dst)
	name := make([]byte, 0, 64)
	for column, leaf := range p.leaves {
		var indexes [parquet.MaxRepetitionLevel + 1]int32 // by repetition level
		for _, value := range p.columns[column] {
			if level := value.RepetitionLevel(); level > 0 {
				indexes[level]++
				clear(indexes[level+1:])
			}
			if value.IsNull() || leaf.isKey || len(dst)-start > event.MaxRecordBytes {
				continue
			}
			if len(dst) > start {
				dst = append(dst, ',')
			}
			name = p.appendName(name[:0], leaf.steps, indexes[:])
			split := len(name)
			name = appendValue(name, value, leaf.kind)
			if len(name) > event.MaxRecordBytes { // escapes could make it six times as long
				return append(append(dst, bytes.ReplaceAll(name, []byte("\n"), []byte(" "))...), "}\n"...)
			}
			dst = wire.AppendQuoted(append(wire.AppendQuoted(dst, name[:split]), ':'), name[split:])
		}
	}
	return append(dst, "}\n"...)
}

func (p *rowSpeller) appendName(dst []byte, steps []step, indexes []int32) []byte {
	for i, step := range steps {
		if i > 0 {
			dst = append(dst, '.')
		}
		switch {
		case step.level == 0:
			dst = append(dst, step.name...)
		case step.keyColumn >= 0:
			dst = appendValue(dst, p.columns[step.keyColumn][indexes[step.level]], p.leaves[step.keyColumn].kind)
		default:
			dst = strconv.AppendInt(dst, int64(indexes[step.level]), 10)
		}
	}
	return dst
}

// appendValue spells a value as a CSV export would. A float gets the shortest digits that give it
// back, which are those that its producer wrote.
func appendValue(dst []byte, value parquet.Value, kind parquet.Type) []byte {
	var logical format.LogicalTypeValue
	if annotated := kind.LogicalType(); annotated != nil {
		logical = annotated.Value
	}
	switch logical := logical.(type) {
	case *format.DecimalType:
		const longest = 256 // spelling takes more than linear time
		if kind.Kind() >= parquet.ByteArray && len(value.ByteArray()) > longest {
			return fmt.Appendf(dst, "a decimal of %d bytes", len(value.ByteArray()))
		}
		return append(dst, decimal.Format(unscaled(value), int(logical.Scale))...)
	case *format.TimestampType:
		return appendTimestamp(dst, value.Int64(), logical)
	case *format.DateType:
		return time.Unix(int64(value.Int32())*24*60*60, 0).UTC().AppendFormat(dst, time.DateOnly)
	case *format.UUIDType:
		return append(dst, uuid.UUID(value.ByteArray()).String()...)
	case *format.IntType:
		if !logical.IsSigned && logical.BitWidth == 64 {
			return strconv.AppendUint(dst, value.Uint64(), 10)
		} else if !logical.IsSigned {
			return strconv.AppendUint(dst, uint64(value.Uint32()), 10)
		}
	}
	switch value.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(dst, value.Boolean())
	case parquet.Int32:
		return strconv.AppendInt(dst, int64(value.Int32()), 10)
	case parquet.Int64:
		return strconv.AppendInt(dst, value.Int64(), 10)
	case parquet.Float:
		return strconv.AppendFloat(dst, float64(value.Float()), 'f', -1, 32)
	case parquet.Double:
		return strconv.AppendFloat(dst, value.Double(), 'f', -1, 64)
	case parquet.Int96: // Spark's timestamps: nanoseconds into a Julian day
		const julianEpoch = 2440588
		words := value.Int96()
		return time.Unix((int64(words[2])-julianEpoch)*24*60*60, int64(words[1])<<32|int64(words[0])).UTC().AppendFormat(dst, time.RFC3339Nano)
	default:
		text := value.ByteArray()
		return append(dst, text[:min(len(text), event.MaxRecordBytes)]...)
	}
}

func unscaled(value parquet.Value) *big.Int {
	switch value.Kind() {
	case parquet.Int32:
		return big.NewInt(int64(value.Int32()))
	case parquet.Int64:
		return big.NewInt(value.Int64())
	default:
		twosComplement := value.ByteArray()
		n := new(big.Int).SetBytes(twosComplement)
		if len(twosComplement) > 0 && twosComplement[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(twosComplement))))
		}
		return n
	}
}

func appendTimestamp(dst []byte, count int64, kind *format.TimestampType) []byte {
	t := time.Unix(0, count)
	switch kind.Unit.Value.(type) {
	case *format.MilliSeconds:
		t = time.UnixMilli(count)
	case *format.MicroSeconds:
		t = time.UnixMicro(count)
	}
	if dst = t.UTC().AppendFormat(dst, time.RFC3339Nano); !kind.IsAdjustedToUTC {
		dst = dst[:len(dst)-len("Z")]
	}
	return dst
}
