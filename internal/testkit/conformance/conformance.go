// Package conformance tests what every warehouse has to do alike.
package conformance

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/internal/testkit/model"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/locate"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// Run runs the suite. newLocation names a warehouse that does not exist yet.
func Run(t *testing.T, newLocation func(*testing.T) string) {
	for _, test := range []struct {
		name string
		run  func(*House)
	}{
		{"EveryTableKeepsItsValues", everyTableKeepsItsValues},
		{"CommitsAreWholeAndSingle", commitsAreWholeAndSingle},
		{"FirstNumbersFixTheSettings", firstNumbersFixTheSettings},
		{"OneWriterOfAKind", oneWriterOfAKind},
		{"AppendsRepeatAndCompact", appendsRepeatAndCompact},
		{"CurrentClaimsAreTheViewCoverage", currentClaimsAreTheViewCoverage},
		{"ResultsAreExact", resultsAreExact},
		{"TheQueriesPageIsTrue", theQueriesPageIsTrue},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(At(t, newLocation(t))) })
	}
}

// Settings are those under which a House locks.
var Settings = warehouse.Settings{Format: tables.FormatVersion, Window: time.Minute, Timezone: "UTC"}

// House is a warehouse under test. Its methods end the test at an error.
type House struct {
	*testing.T
	Warehouse warehouse.Warehouse
}

// At returns the warehouse at a location.
func At(t *testing.T, location string) *House {
	t.Helper()
	found, err := locate.Warehouse(location)
	h := &House{T: t, Warehouse: found}
	h.Check(err)
	return h
}

// Check ends the test at an error.
func (h *House) Check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// Refuses expects an error with some words in it.
func (h *House) Refuses(err error, words string) {
	h.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		h.Fatalf("got %v, want an error with %q", err, words)
	}
}

// Lock returns a writer, which closes with the test at the latest.
func (h *House) Lock(kind string) warehouse.Writer {
	h.Helper()
	w, err := h.Warehouse.Lock(h.Context(), kind, Settings, func(string) {})
	h.Check(err)
	closing := &closesOnce{Writer: w}
	h.Cleanup(func() { h.Check(closing.Close()) })
	return closing
}

type closesOnce struct {
	warehouse.Writer
	closed bool
}

func (w *closesOnce) Close() error {
	if w.closed {
		return nil
	}
	w.closed = true
	return w.Writer.Close()
}

// Rows returns a query's rows, each as its cells joined by spaces.
func (h *House) Rows(sql string) (lines []string) {
	h.Helper()
	rows, err := model.Rows(h.Context(), h.Warehouse, sql)
	h.Check(err)
	for _, row := range rows {
		lines = append(lines, strings.Join(row, " "))
	}
	return lines
}

// Expect compares a query's Rows.
func (h *House) Expect(sql string, want ...string) {
	h.Helper()
	if diff := cmp.Diff(want, h.Rows(sql)); diff != "" {
		h.Fatalf("%s (-want +got):\n%s", sql, diff)
	}
}

// File writes rows where a writer can publish them.
func File[R any](h *House, w warehouse.Writer, table tables.Table[R], rows ...R) tally.Output {
	h.Helper()
	path, err := rowfile.Write(w.Staging(), table, rows)
	h.Check(err)
	return tally.Output{Table: table.Name, Path: path}
}

// Append adds rows as a live stream's worker does.
func Append[R any](ctx context.Context, to warehouse.Warehouse, table tables.Table[R], rows ...R) error {
	return to.Append(ctx, func(dir string) ([]tally.Output, error) {
		path, err := rowfile.Write(dir, table, rows)
		return []tally.Output{{Table: table.Name, Path: path}}, err
	})
}

// Noon is when most tests' rows lie.
var Noon = time.Date(2026, 3, 12, 12, 0, 0, 0, time.UTC)

var days = calendar.Calendar{Window: time.Minute, Zone: time.UTC}

func micros(t time.Time) tables.Micros { return tables.Micros(t.UnixMicro()) }

func number(text string) tables.Number {
	parsed, err := decimal.Parse([]byte(text))
	if err != nil {
		panic(err)
	}
	return tables.Number(parsed.AppendBytes(nil))
}

// Usage returns a row of the meter "calls", which sums.
func Usage(run, tenant string, window time.Time, value string, events int64) tables.Usage {
	return tables.Usage{
		RunID: run, Meter: "calls", Aggregation: "SUM", Day: days.Day(window.UnixNano()), WindowStart: micros(window),
		TenantID: tenant, Dimensions: "{}", Value: number(value), Events: events,
	}
}

// RunIn returns the catalog of a run that records nothing but its state.
func RunIn(runID, state string) *tables.Catalog {
	return &tables.Catalog{Runs: []tables.Run{{RunID: runID, State: state}}}
}

// Claiming returns the catalog of a published run that answers for the whole days of some rows.
func Claiming(kind string, revision int64, rows ...tables.Usage) *tables.Catalog {
	run := tables.Run{
		RunID:      rows[0].RunID,
		Kind:       kind,
		Revision:   revision,
		State:      tables.Published,
		StartedAt:  micros(Noon),
		FinishedAt: new(micros(Noon)),
	}
	catalog := &tables.Catalog{Runs: []tables.Run{run}}
	claimed := map[tables.Claim]bool{}
	for _, row := range rows {
		claim := run.Claim(tables.Rules{Slug: row.Meter}, row.Day, days.Span(row.Day))
		if !claimed[claim] {
			catalog.Claims = append(catalog.Claims, claim)
			claimed[claim] = true
		}
	}
	return catalog
}

// Backfill publishes final rows, and claims their days.
func (h *House) Backfill(w warehouse.Writer, revision int64, rows ...tables.Usage) error {
	files := []tally.Output{File(h, w, tables.FinalRows, rows...)}
	return w.Publish(h.Context(), files, Claiming(tables.Backfill, revision, rows...))
}

// Publish publishes a run's catalog and files.
func (h *House) Publish(w warehouse.Writer, catalog *tables.Catalog, files ...tally.Output) {
	h.Helper()
	h.Check(w.Publish(h.Context(), files, catalog))
}

// AppendRows is Append to the warehouse under test.
func AppendRows[R any](h *House, table tables.Table[R], rows ...R) {
	h.Helper()
	h.Check(Append(h.Context(), h.Warehouse, table, rows...))
}
