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
const FormatVersion = 2

// Table is one table of rows of type R.
type Table[R any] struct {
	Name string
	Doc  string
	// Key and Newest are SQL. Of a stream's rows with one key, only the first in that order matters.
	Key, Newest string
}

const (
	seriesKey = "meter, day, window_start, tenant_id, dimensions, unit, lineage"
	lastRun   = "run_id DESC"
)

// The tables. Rows are never changed; a later row supersedes an earlier one.
var (
	FinalRows = Table[Usage]{Name: "final_rows", Doc: "Every series and window that a backfill or a recount computed."}
	FastRows  = Table[Usage]{
		Name: "fast_rows", Doc: "The revisions of each series and window that streams wrote. The one with the most events is current.",
		Key: seriesKey, Newest: "events DESC, " + lastRun,
	}
	FinalMembers = Table[Member]{Name: "final_members", Doc: "The distinct values behind final UNIQUE_COUNT rows."}
	FastMembers  = Table[Member]{
		Name: "fast_members", Doc: "The distinct values behind fast UNIQUE_COUNT rows.", Key: seriesKey + ", member", Newest: lastRun,
	}
	RejectRows = Table[Reject]{
		Name: "reject_rows", Doc: "What each run could not read.", Key: "meter, window_start, key, position", Newest: lastRun,
	}
	LateRows = Table[Late]{
		Name: "late_rows", Doc: "The events that a stream left out of its windows.", Key: "day, fingerprint, arrived_at", Newest: lastRun,
	}
	DivergenceRows = Table[Divergence]{Name: "divergence_rows", Doc: "The differences that each reconcile found."}
	FindingRows    = Table[Finding]{Name: "finding_rows", Doc: "The alarms that each reconcile raised."}
	ExpectedRows   = Table[Expected]{Name: "expected_rows", Doc: "The fast numbers that each backfill or recount expects, where they are not its final ones."}
	AlertLog       = Table[Alert]{Name: "alert_log", Doc: "The findings that have been sent."}
	DraftClaims    = Table[Claim]{Name: "draft_claims", Doc: "The claims that each draft would make."}
	Closings       = Table[Closing]{Name: "closings", Doc: "The periods that each close closed or adjusted."}
	StatementRows  = Table[Line]{Name: "statement_rows", Doc: "The lines that each close wrote."}
	Sources        = Table[Source]{Name: "sources", Doc: "The files that each run read."}
	DaySources     = Table[DaySource]{Name: "day_sources", Doc: "The files on which each day of a backfill depends."}
	IdentityBlocks = Table[Identities]{Name: "identity_blocks", Doc: "The identities in the plain files behind each day of a backfill."}
	Claims         = Table[Claim]{
		Name: "claims", Doc: "Which run answers for which windows. The newest revision of a kind, meter and day is current; those of streams add up.",
		Key: "run_id, meter, day, covered_from", Newest: "revision DESC, covered_to DESC",
	}
	ProgressLog = Table[Progress]{
		Name: "progress", Doc: "How far each stream from Pub/Sub has got, which is where the next one goes on.", Key: "run_id, folder", Newest: "segment DESC",
	}
	RunLog = Table[Run]{Name: "run_log", Doc: "The states that each run went through."}
)

// All describes every table.
func All() []Description {
	return append([]Description{
		FinalRows.Describe(), FastRows.Describe(), FinalMembers.Describe(), FastMembers.Describe(), RejectRows.Describe(),
		LateRows.Describe(), DivergenceRows.Describe(), Sources.Describe(), DaySources.Describe(), Claims.Describe(),
		FindingRows.Describe(), ExpectedRows.Describe(), AlertLog.Describe(), DraftClaims.Describe(), Closings.Describe(), StatementRows.Describe(),
		ProgressLog.Describe(), RunLog.Describe(),
		FinalTop.Describe(), FastTop.Describe(), FinalDetail.Describe(), FastDetail.Describe(), QuotaRows.Describe(), IdentityBlocks.Describe(),
		TypeNotes.Describe(), MendedRejects.Describe(),
	}, settlementTables...)
}

// ByClaim names the tables whose rows count only while their run has a claim on their day.
func ByClaim() []string {
	return []string{
		FinalRows.Name, FinalMembers.Name, FinalTop.Name, FinalDetail.Name, ExpectedRows.Name,
		IdentityBlocks.Name, TypeNotes.Name, DivergenceRows.Name, FindingRows.Name,
	}
}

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

// Catalog holds the rows that record runs.
type Catalog struct {
	Runs        []Run
	Sources     []Source
	DaySources  []DaySource
	Claims      []Claim
	Progress    []Progress
	DraftClaims []Claim
	Alerts      []Alert
	Closings    []Closing
	Limits      []Limit
}

// Failed reports whether the catalog records a run that publishes no numbers.
func (l *Catalog) Failed() bool { return len(l.Runs) > 0 && l.Runs[0].State == Failed }

// meteringViews lists each view after those that it reads.
var meteringViews = []string{
	"runs", "coverage", "usage_fast", "usage_final", "usage", "usage_members", "usage_daily", "usage_monthly",
	"rejects", "late_events", "usage_expected", "divergence", "findings", "statement_lines",
	"top_by_window", "event_detail", "quota_status",
}

// LatestRuns returns the current state of each run, by its id.
func (l *Catalog) LatestRuns() map[string]Run {
	latest := map[string]Run{}
	for _, run := range l.Runs {
		if known, ok := latest[run.RunID]; !ok || run.Revision > known.Revision || run.Revision == known.Revision && run.FinishedAt != nil {
			latest[run.RunID] = run
		}
	}
	return latest
}
