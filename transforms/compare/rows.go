package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
)

// The rows that a series and window can have.
const (
	fastSide = iota
	finalSide
	expectedSide
	recountSide
	recountExpectedSide
)

// Query returns the SQL for the rows that Files compares, of the windows that meet a condition.
func (p *Params) Query(condition string) string {
	const reasons = "CONCAT(cause, ' ', amounts)"
	var parts []string
	add := func(side int, reasons, from string) {
		parts = append(parts, fmt.Sprintf("SELECT %d AS side, meter, tenant_id, unit, day, window_start, dimensions, value, events, %s AS reasons FROM %s WHERE %s",
			side, reasons, from, condition))
	}
	add(fastSide, "''", "usage_fast")
	add(finalSide, "''", "usage_final")
	add(expectedSide, reasons, "usage_expected")
	if slices.ContainsFunc(slices.Collect(maps.Values(p.Meters)), func(m *Meter) bool { return len(m.Recounted) > 0 }) {
		const recounted = "(SELECT r.* FROM %s AS r JOIN coverage AS c ON c.kind = 'recount' AND c.run_id = r.run_id AND c.meter = r.meter AND c.day = r.day" +
			" AND c.covered_from <= r.window_start AND r.window_start < c.covered_to) AS recounted"
		add(recountSide, "''", fmt.Sprintf(recounted, tables.FinalRows.Name))
		add(recountExpectedSide, reasons, fmt.Sprintf(recounted, tables.ExpectedRows.Name))
	}
	return strings.Join(parts, " UNION ALL ")
}

// exported is a row of Query.
type exported []parquet.Value

var exportedColumns = []string{"side", "meter", "tenant_id", "unit", "day", "window_start", "dimensions", "value", "events", "reasons"}

const (
	sideColumn = iota
	meterColumn
	tenantColumn
	unitColumn
	dayColumn
	windowColumn
	dimensionsColumn
	valueColumn
	eventsColumn
	reasonsColumn
)

// appendAccount packs what alarms are raised for: a tenant's meter and unit over a day.
func (row exported) appendAccount(dst []byte) []byte {
	for column := meterColumn; column <= unitColumn; column++ {
		dst = wire.AppendBytes(dst, row[column].ByteArray())
	}
	return wire.AppendUint(dst, uint64(row[dayColumn].Int32()))
}

// appendSeries completes an account to the key on which the sides are joined.
func (row exported) appendSeries(account []byte) []byte {
	return append(wire.AppendUint(account, uint64(row[windowColumn].Int64())), row[dimensionsColumn].ByteArray()...)
}

// unpackKey returns a row with the key's columns.
func unpackKey(key []byte) (row tables.Divergence) {
	meter, rest := wire.CutBytes(key)
	tenant, rest := wire.CutBytes(rest)
	unit, rest := wire.CutBytes(rest)
	day, rest := wire.CutUint(rest)
	window, dimensions := wire.CutUint(rest)
	return tables.Divergence{
		Meter: string(meter), TenantID: string(tenant), Unit: string(unit), Day: calendar.Day(day),
		WindowStart: tables.Micros(window), Dimensions: string(dimensions),
	}
}

func accountOf(key []byte) []byte {
	rest := key
	for range 3 {
		_, rest = wire.CutBytes(rest)
	}
	_, rest = wire.CutUint(rest)
	return key[:len(key)-len(rest)]
}

func (row exported) appendSide(dst []byte) []byte {
	dst = wire.AppendUint(append(dst, byte(row[sideColumn].Int32())), uint64(row[eventsColumn].Int64()))
	return wire.AppendBytes(wire.AppendBytes(dst, row[valueColumn].ByteArray()), row[reasonsColumn].ByteArray())
}

// cutSide reads what appendSide wrote, whose first byte says which side it is.
func cutSide(src []byte) (s side, rest []byte) {
	events, rest := wire.CutUint(src[1:])
	s.events = int64(events)
	s.value, rest = wire.CutBytes(rest)
	s.reasons, rest = wire.CutBytes(rest)
	return s, rest
}
