package compare

import (
	"fmt"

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
)

// Query returns the SQL for the rows that Files compares, of the windows that meet a condition.
func Query(condition string) string {
	const query = "SELECT %d AS side, meter, tenant_id, unit, day, window_start, dimensions, value, events, %s AS reasons FROM %s WHERE %s"
	return fmt.Sprintf(query, fastSide, "''", "usage_fast", condition) +
		" UNION ALL " + fmt.Sprintf(query, finalSide, "''", "usage_final", condition) +
		" UNION ALL " + fmt.Sprintf(query, expectedSide, "CONCAT(cause, ' ', amounts)", "usage_expected", condition)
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

// side is one row of a series and window. The zero value is no row.
type side struct {
	value   []byte // empty for NULL
	events  int64
	reasons []byte // of an expected row: its cause and its amounts
}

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

func cutSide(src []byte) (which byte, s side, rest []byte) {
	events, rest := wire.CutUint(src[1:])
	s.events = int64(events)
	s.value, rest = wire.CutBytes(rest)
	s.reasons, rest = wire.CutBytes(rest)
	return src[0], s, rest
}
