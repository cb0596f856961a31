package compare

import (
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
	// bothSides stands for the fast and final rows of some series that agree.
	bothSides
)

// exported is a row of Query.
type exported []parquet.Value

var exportedColumns = []string{
	"side", "meter", "tenant_id", "unit", "day", "window_start", "dimensions", "value", "events", "reasons", "n",
}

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
	countColumn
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

// unpackKey returns a row with the columns of a series' key, or of an account's.
func unpackKey(key []byte) (row tables.Divergence) {
	meter, rest := wire.CutBytes(key)
	tenant, rest := wire.CutBytes(rest)
	unit, rest := wire.CutBytes(rest)
	day, rest := wire.CutUint(rest)
	row = tables.Divergence{Meter: string(meter), TenantID: string(tenant), Unit: string(unit), Day: calendar.Day(day)}
	if len(rest) > 0 {
		window, dimensions := wire.CutUint(rest)
		row.WindowStart = tables.Micros(window)
		row.Dimensions = string(dimensions)
	}
	return row
}

// accountOf returns the part of a series' key that appendAccount wrote.
func accountOf(key []byte) []byte {
	rest := key
	for range 3 {
		_, rest = wire.CutBytes(rest)
	}
	_, rest = wire.CutUint(rest)
	return key[:len(key)-len(rest)]
}

func (row exported) appendSide(dst []byte) []byte {
	dst = append(dst, byte(row[sideColumn].Int32()))
	dst = wire.AppendUint(dst, uint64(row[eventsColumn].Int64()))
	dst = wire.AppendUint(dst, uint64(row[countColumn].Int64()))
	dst = wire.AppendBytes(dst, row[valueColumn].ByteArray())
	return wire.AppendBytes(dst, row[reasonsColumn].ByteArray())
}

// cutSide reads what appendSide wrote, whose first byte says which side it is.
func cutSide(src []byte) (s side, rest []byte) {
	events, rest := wire.CutUint(src[1:])
	count, rest := wire.CutUint(rest)
	s.events, s.count = int64(events), int64(count)
	s.value, rest = wire.CutBytes(rest)
	s.reasons, rest = wire.CutBytes(rest)
	return s, rest
}
