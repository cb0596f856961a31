package compare

import (
	"fmt"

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
type exported struct {
	Side        int64         `parquet:"side,optional"`
	Meter       string        `parquet:"meter,optional"`
	TenantID    string        `parquet:"tenant_id,optional"`
	Unit        string        `parquet:"unit,optional"`
	Day         calendar.Day  `parquet:"day,optional,date"`
	WindowStart tables.Micros `parquet:"window_start,optional,timestamp(microsecond)"`
	Dimensions  string        `parquet:"dimensions,optional"`
	Value       []byte        `parquet:"value,optional,decimal(18:38)"`
	Events      int64         `parquet:"events,optional"`
	Reasons     string        `parquet:"reasons,optional"`
}

// side is one row of a series and window. The zero value is no row.
type side struct {
	value   []byte // empty for NULL
	events  int64
	reasons []byte // of an expected row: its cause and its amounts
}

// appendAccount packs what alarms are raised for: a tenant's meter and unit over a day.
func (row *exported) appendAccount(dst []byte) []byte {
	return wire.AppendUint(wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(dst, row.Meter), row.TenantID), row.Unit), uint64(row.Day))
}

// appendSeries completes an account to the key on which the sides are joined.
func (row *exported) appendSeries(account []byte) []byte {
	return append(wire.AppendUint(account, uint64(row.WindowStart)), row.Dimensions...)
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

func (row *exported) appendSide(dst []byte) []byte {
	return wire.AppendBytes(wire.AppendBytes(wire.AppendUint(append(dst, byte(row.Side)), uint64(row.Events)), row.Value), row.Reasons)
}

func cutSide(src []byte) (which byte, s side, rest []byte) {
	events, rest := wire.CutUint(src[1:])
	s.events = int64(events)
	s.value, rest = wire.CutBytes(rest)
	s.reasons, rest = wire.CutBytes(rest)
	return src[0], s, rest
}
