package files

import (
	"fmt"
	"math/big"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
)

// valueSpeller appends a value as a CSV export would spell it.
type valueSpeller func(dst []byte, value parquet.Value) []byte

// spellerOf returns nil for a column of text.
func spellerOf(kind parquet.Type) valueSpeller {
	var logical format.LogicalTypeValue
	if annotated := kind.LogicalType(); annotated != nil {
		logical = annotated.Value
	}
	switch logical := logical.(type) {
	case *format.DecimalType:
		return func(dst []byte, value parquet.Value) []byte { return appendDecimal(dst, value, int(logical.Scale)) }
	case *format.TimestampType:
		return func(dst []byte, value parquet.Value) []byte { return appendTimestamp(dst, value.Int64(), logical) }
	case *format.DateType:
		return func(dst []byte, value parquet.Value) []byte {
			return time.Unix(int64(value.Int32())*secondsPerDay, 0).UTC().AppendFormat(dst, time.DateOnly)
		}
	case *format.UUIDType:
		return func(dst []byte, value parquet.Value) []byte {
			return append(dst, uuid.UUID(value.ByteArray()).String()...)
		}
	case *format.IntType:
		if !logical.IsSigned && logical.BitWidth == 64 {
			return func(dst []byte, value parquet.Value) []byte { return strconv.AppendUint(dst, value.Uint64(), 10) }
		} else if !logical.IsSigned {
			return func(dst []byte, value parquet.Value) []byte {
				return strconv.AppendUint(dst, uint64(value.Uint32()), 10)
			}
		}
	}
	if kind.Kind() >= parquet.ByteArray {
		return nil
	}
	return appendPhysical
}

const secondsPerDay = 24 * 60 * 60

// textOf cuts a text at the length of the longest record.
func textOf(value parquet.Value) []byte {
	text := value.ByteArray()
	return text[:min(len(text), event.MaxRecordBytes)]
}

// appendPhysical gives a float the shortest digits that give it back, which are those that its producer wrote.
func appendPhysical(dst []byte, value parquet.Value) []byte {
	switch value.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(dst, value.Boolean())
	case parquet.Int32:
		return strconv.AppendInt(dst, int64(value.Int32()), 10)
	case parquet.Float:
		return strconv.AppendFloat(dst, float64(value.Float()), 'f', -1, 32)
	case parquet.Double:
		return strconv.AppendFloat(dst, value.Double(), 'f', -1, 64)
	case parquet.Int96: // Spark's timestamps: nanoseconds into a Julian day
		const julianEpoch = 2440588
		words := value.Int96()
		midnight := (int64(words[2]) - julianEpoch) * secondsPerDay
		nanos := int64(words[1])<<32 | int64(words[0])
		return time.Unix(midnight, nanos).UTC().AppendFormat(dst, time.RFC3339Nano)
	default:
		return strconv.AppendInt(dst, value.Int64(), 10)
	}
}

func appendDecimal(dst []byte, value parquet.Value, scale int) []byte {
	if value.Kind() < parquet.ByteArray {
		var digits [20]byte
		return decimal.AppendScaled(dst, appendPhysical(digits[:0], value), scale)
	}
	const longest = 256 // spelling takes more than linear time
	twosComplement := value.ByteArray()
	if len(twosComplement) > longest {
		return fmt.Appendf(dst, "a decimal of %d bytes", len(twosComplement))
	}
	n := new(big.Int).SetBytes(twosComplement)
	if len(twosComplement) > 0 && twosComplement[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(twosComplement))))
	}
	return append(dst, decimal.Format(n, scale)...)
}

func appendTimestamp(dst []byte, count int64, kind *format.TimestampType) []byte {
	t := time.Unix(0, count)
	switch kind.Unit.Value.(type) {
	case *format.MilliSeconds:
		t = time.UnixMilli(count)
	case *format.MicroSeconds:
		t = time.UnixMicro(count)
	}
	dst = t.UTC().AppendFormat(dst, time.RFC3339Nano)
	if !kind.IsAdjustedToUTC {
		dst = dst[:len(dst)-len("Z")]
	}
	return dst
}
