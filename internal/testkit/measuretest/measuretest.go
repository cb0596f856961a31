// Package measuretest holds each aggregation's SQL to the answers of its Go, on any warehouse.
package measuretest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tallyline/io/warehouse"
	"tallyline/schemas/decimal"
	"tallyline/schemas/measure"
	"tallyline/schemas/tables"
)

// Event is one event of a meter that groups by region.
type Event struct {
	Window time.Time
	Offset time.Duration // within the window
	Region string
	Value  string
}

// Events generates some events of March 2026. Few times and values make many ties.
var Events = eventsOf("1", "2", "-3.25", "0", "0.000000000000000001", "600000000000000")

// LargeEvents generates events of which two may overflow a sum.
var LargeEvents = eventsOf("1", "-3.25", "60000000000000000000", "-60000000000000000000")

func eventsOf(values ...string) *rapid.Generator[[]Event] {
	noon := time.Date(2026, 3, 12, 12, 0, 0, 0, time.UTC)
	windows := []time.Time{noon, noon.Add(time.Minute), noon.AddDate(0, 0, 1)}
	event := rapid.Custom(func(t *rapid.T) Event {
		return Event{
			Window: rapid.SampledFrom(windows).Draw(t, "window"),
			Offset: rapid.SampledFrom([]time.Duration{0, 1, 59 * time.Second}).Draw(t, "offset"),
			Region: rapid.SampledFrom([]string{"eu", "us"}).Draw(t, "region"),
			Value:  rapid.SampledFrom(values).Draw(t, "value"),
		}
	})
	return rapid.SliceOfN(event, 8, 14)
}

// Packed returns the event's value as decode would pack it for an aggregation.
func (e Event) Packed(a *measure.Aggregation) []byte {
	if !a.Numeric() {
		return []byte(e.Value)
	}
	number, err := decimal.Parse([]byte(e.Value))
	if err != nil {
		panic(err)
	}
	return number.AppendBytes(nil)
}

// Occurred returns the event's time in Unix nanoseconds.
func (e Event) Occurred() int64 { return e.Window.Add(e.Offset).UnixNano() }

// SQLAgreesWithGo makes the rows of some events, which a seed chooses, for every aggregation.
// Over those rows, usage_monthly and quota_status must give what Go makes of the events themselves.
func SQLAgreesWithGo(t *testing.T, reader warehouse.Querier, seed int) {
	t.Helper()
	compare(t, reader, Events, seed)
}

// SQLOverflowsWithGo is SQLAgreesWithGo for LargeEvents. It is apart because the BigQuery emulator,
// unlike BigQuery, fails a query whose sum has more than 38 digits.
func SQLOverflowsWithGo(t *testing.T, reader warehouse.Querier, seed int) {
	t.Helper()
	compare(t, reader, LargeEvents, seed)
}

func compare(t *testing.T, reader warehouse.Querier, generator *rapid.Generator[[]Event], seed int) {
	t.Helper()
	events := generator.Example(seed)
	d := &dataset{dialect: reader.Dialect()}
	for _, a := range measure.All() {
		d.addMeter(a, events)
	}
	for _, check := range []struct {
		view, columns string
		want          []string
	}{
		{"usage_monthly", "meter, dimensions, value", d.wantBySeries},
		{"quota_status", "meter, used", d.wantByTenant},
	} {
		slices.Sort(check.want)
		if diff := cmp.Diff(check.want, d.query(t, reader, check.view, check.columns)); diff != "" {
			t.Errorf("%s (-Go +SQL):\n%s\nof the events %v", check.view, diff, events)
		}
	}
}

// dataset is rows as SELECTs of literals, and what Go makes of the events behind them. A meter is
// named after its aggregation.
type dataset struct {
	dialect                    tables.Dialect
	usage, members, quotas     []string
	wantBySeries, wantByTenant []string
}

// addMeter gives the meter a monthly quota, and the rows of one tenant's events.
func (d *dataset) addMeter(a *measure.Aggregation, events []Event) {
	d.quotas = append(d.quotas, fmt.Sprintf("SELECT '%s' AS meter, 1 AS revision, 'run' AS run_id, "+
		"'month' AS period, CAST(NULL AS STRING) AS tenant_id, %s AS quota", a.Name, d.dialect.Decimal("1")))
	allKnown := true
	for region, ofSeries := range groupBy(events, func(e Event) string { return e.Region }) {
		known := true
		for _, ofWindow := range groupBy(ofSeries, func(e Event) time.Time { return e.Window }) {
			hasValue := d.addRow(a, ofWindow)
			known = known && hasValue
		}
		allKnown = allKnown && known
		d.wantBySeries = append(d.wantBySeries, fmt.Sprintln(a.Name, region, spell(a, ofSeries, known)))
	}
	d.wantByTenant = append(d.wantByTenant, fmt.Sprintln(a.Name, spell(a, events, allKnown)))
}

// addRow stores the events of one series and window as the pipeline does.
func (d *dataset) addRow(a *measure.Aggregation, events []Event) (hasValue bool) {
	window := events[0].Window
	place := fmt.Sprintf("SELECT '%s' AS meter, 'a' AS tenant_id, '%s' AS dimensions, '' AS unit, DATE '%s' AS day",
		a.Name, events[0].Region, window.Format(time.DateOnly))
	var state measure.State
	for _, e := range events {
		a.Fold(&state, e.Packed(a), e.Occurred())
	}
	if a.Distinct() {
		for member := range groupBy(events, func(e Event) string { return e.Value }) {
			state.CountMember()
			d.members = append(d.members, fmt.Sprintf("%s, '%s' AS member", place, member))
		}
	}
	value, hasValue := a.Result(&state)
	total, _ := state.Number.Decimal()
	d.usage = append(d.usage, fmt.Sprintf("%s, TIMESTAMP '%s' AS window_start, '%s' AS aggregation, "+
		"%s AS value, %s AS total, %d AS events, %d AS latest_at, 'final' AS source",
		place, window.Format(time.DateTime), a.Name,
		d.literal(value, hasValue), d.literal(total, hasValue && a.StoresTotal()), state.Events, state.At))
	return hasValue
}

func (d *dataset) literal(number decimal.Decimal, known bool) string {
	if !known {
		return d.dialect.Decimal("NULL")
	}
	return d.dialect.Decimal("'" + number.String() + "'")
}

// query runs a view's own SQL with the dataset in place of what it reads, and returns its sorted rows.
func (d *dataset) query(t *testing.T, reader warehouse.Querier, view, columns string) (rows []string) {
	t.Helper()
	relations := map[string][]string{"usage": d.usage, "usage_members": d.members, "quota_rows": d.quotas}
	dialect := d.dialect
	dialect.Relation = func(name string) string { return "(" + strings.Join(relations[name], " UNION ALL ") + ")" }
	views, err := tables.Views(dialect, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	at := slices.IndexFunc(views, func(v tables.View) bool { return v.Name == view })
	sql := fmt.Sprintf("SELECT %s FROM (%s) AS v", columns, views[at].SQL)
	err = warehouse.Each(t.Context(), reader, sql, func(row []warehouse.Cell) error {
		texts := make([]string, len(row))
		for i, cell := range row {
			texts[i] = cell.Text
		}
		rows = append(rows, strings.Join(texts, " ")+"\n")
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(rows)
	return rows
}

// spell returns what some events come to. It is empty, like NULL, if their sum overflows, or if the
// value of one of their windows is not known.
func spell(a *measure.Aggregation, events []Event, known bool) string {
	total := a.NewTotal()
	for _, e := range events {
		total.Add(e.Packed(a), e.Occurred())
	}
	if !known || total.Value() == nil {
		return ""
	}
	return total.Value().String()
}

func groupBy[K comparable](events []Event, key func(Event) K) map[K][]Event {
	groups := map[K][]Event{}
	for _, e := range events {
		groups[key(e)] = append(groups[key(e)], e)
	}
	return groups
}
