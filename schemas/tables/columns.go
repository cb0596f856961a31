package tables

import (
	"reflect"
	"strings"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
)

// Description is a table without its Go type.
type Description struct {
	Name    string
	Doc     string
	Columns []Column

	Key, Newest string
}

// Column is one field of a row type.
type Column struct {
	Name string
	Type ColumnType
	Doc  string
}

// ColumnType is a column's type, in no warehouse's own words.
type ColumnType string

// The column types.
const (
	Text      ColumnType = "text"
	Integer   ColumnType = "integer"
	Boolean   ColumnType = "boolean"
	Decimal   ColumnType = "decimal"
	Date      ColumnType = "date"
	Timestamp ColumnType = "timestamp"
)

// Describe reads the row type's tags.
func (t Table[R]) Describe() Description {
	description := Description{Name: t.Name, Doc: t.Doc, Key: t.Key, Newest: t.Newest}
	for field := range reflect.TypeFor[R]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("parquet"), ",")
		column := Column{Name: name, Type: columnTypes[field.Type], Doc: field.Tag.Get("doc")}
		if field.Type.Kind() == reflect.Pointer {
			column.Type = columnTypes[field.Type.Elem()]
		}
		description.Columns = append(description.Columns, column)
	}
	return description
}

var columnTypes = map[reflect.Type]ColumnType{
	reflect.TypeFor[string]():        Text,
	reflect.TypeFor[int64]():         Integer,
	reflect.TypeFor[bool]():          Boolean,
	reflect.TypeFor[Number]().Elem(): Decimal,
	reflect.TypeFor[calendar.Day]():  Date,
	reflect.TypeFor[Micros]():        Timestamp,
}

// Number is what decimal.Decimal.AppendBytes wrote, or nil for NULL.
type Number = *[decimal.Size]byte

// Optional returns a column's value, or NULL for the zero value. Optional columns are pointers:
// with the tag "optional", parquet-go 0.32 stores some runs of NULLs as values.
func Optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// Micros is a timestamp in Unix microseconds.
type Micros int64

// MicrosOf converts Unix nanoseconds.
func MicrosOf(nanos int64) Micros { return Micros(nanos / 1000) }

// Nanos converts to Unix nanoseconds.
func (m Micros) Nanos() int64 { return int64(m) * 1000 }

// Time converts to a time in UTC.
func (m Micros) Time() time.Time { return time.UnixMicro(int64(m)).UTC() }
