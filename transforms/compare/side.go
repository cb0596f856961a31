package compare

import (
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
)

// Query returns the SQL for the rows that Files compares, of the windows in a span.
func Query(inSpan string) string {
	const columns = "meter, tenant_id, unit, day, window_start, dimensions, aggregation, value, events, late_events, on_time_value"
	return "SELECT false AS is_final, " + columns + " FROM usage_fast WHERE " + inSpan +
		" UNION ALL SELECT true, " + columns + " FROM usage_final WHERE " + inSpan
}

// exported is a row of Query.
type exported struct {
	IsFinal     bool          `parquet:"is_final,optional"`
	Meter       string        `parquet:"meter,optional"`
	TenantID    string        `parquet:"tenant_id,optional"`
	Unit        string        `parquet:"unit,optional"`
	Day         calendar.Day  `parquet:"day,optional,date"`
	WindowStart tables.Micros `parquet:"window_start,optional,timestamp(microsecond)"`
	Dimensions  string        `parquet:"dimensions,optional"`
	Aggregation string        `parquet:"aggregation,optional"`
	Value       []byte        `parquet:"value,optional,decimal(18:38)"`
	Events      int64         `parquet:"events,optional"`
	LateEvents  int64         `parquet:"late_events,optional"`
	OnTimeValue []byte        `parquet:"on_time_value,optional,decimal(18:38)"`
}

// side is the fast or the final row of a series and window. The zero value is no row.
type side struct {
	value, onTimeValue []byte // empty for NULL
	events, lateEvents int64
	isFinal, additive  bool
}

// appendAccount packs what alarms are raised for: a tenant's meter and unit over a day.
func (row *exported) appendAccount(dst []byte) []byte {
	return wire.AppendUint(wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(dst, row.Meter), row.TenantID), row.Unit), uint64(row.Day))
}

// appendSeries completes an account to the key on which the two sides are joined.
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

const (
	finalFlag = 1 << iota
	additiveFlag
)

func (row *exported) appendSide(dst []byte) []byte {
	var flags byte
	if row.IsFinal {
		flags |= finalFlag
	}
	if row.Aggregation == string(config.Count) || row.Aggregation == string(config.Sum) {
		flags |= additiveFlag
	}
	dst = wire.AppendUint(wire.AppendUint(append(dst, flags), uint64(row.Events)), uint64(row.LateEvents))
	return wire.AppendBytes(wire.AppendBytes(dst, row.Value), row.OnTimeValue)
}

func cutSide(src []byte) (s side, rest []byte) {
	events, rest := wire.CutUint(src[1:])
	lateEvents, rest := wire.CutUint(rest)
	s = side{events: int64(events), lateEvents: int64(lateEvents), isFinal: src[0]&finalFlag != 0, additive: src[0]&additiveFlag != 0}
	s.value, rest = wire.CutBytes(rest)
	s.onTimeValue, rest = wire.CutBytes(rest)
	return s, rest
}
