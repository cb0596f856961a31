// Package tables declares the warehouse: its append-only tables, and the views that users read.
// A table's row type is its one declaration; each warehouse and the reference page derive from it.
package tables

import (
	"reflect"
	"strings"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
)

// FormatVersion is stored in every warehouse. It rises when an older program could misread one.
const FormatVersion = 1

// Table is one table of rows of type R.
type Table[R any] struct {
	Name string
	Doc  string
}

// The tables. Rows are never changed; a later row in Claims or RunLog supersedes an earlier one.
var (
	FinalRows      = Table[Usage]{"final_rows", "Every series and window that a backfill computed."}
	FastRows       = Table[Usage]{"fast_rows", "Every revision of a series and window that a stream wrote. The one with the most events is current."}
	FinalMembers   = Table[Member]{"final_members", "The distinct values behind final UNIQUE_COUNT rows."}
	FastMembers    = Table[Member]{"fast_members", "The distinct values behind fast UNIQUE_COUNT rows."}
	RejectRows     = Table[Reject]{"reject_rows", "What each run could not read."}
	LateRows       = Table[Late]{"late_rows", "The events that a stream left out of its windows."}
	DivergenceRows = Table[Divergence]{"divergence_rows", "The differences that each reconcile found."}
	Sources        = Table[Source]{"sources", "The files that each run read."}
	DaySources     = Table[DaySource]{"day_sources", "The files on which each day of a backfill depends."}
	Claims         = Table[Claim]{"claims", "Which run answers for which windows. The newest revision of a kind, meter and day is current; those of streams add up."}
	RunLog         = Table[Run]{"run_log", "The states that each run went through."}
)

// All describes every table.
func All() []Description {
	return []Description{
		FinalRows.Describe(), FastRows.Describe(), FinalMembers.Describe(), FastMembers.Describe(), RejectRows.Describe(),
		LateRows.Describe(), DivergenceRows.Describe(), Sources.Describe(), DaySources.Describe(), Claims.Describe(), RunLog.Describe(),
	}
}

// Description is a table without its Go type.
type Description struct {
	Name    string
	Doc     string
	Columns []Column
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
	description := Description{Name: t.Name, Doc: t.Doc}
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

// Ledger holds the rows with which the launching program records a run.
type Ledger struct {
	Runs       []Run
	Sources    []Source
	DaySources []DaySource
	Claims     []Claim
}

// Failed reports whether the ledger records a run that publishes no numbers.
func (l *Ledger) Failed() bool { return len(l.Runs) > 0 && l.Runs[0].State == Failed }
