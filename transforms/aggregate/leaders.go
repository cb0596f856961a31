package aggregate

import (
	"slices"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/wire"
	"tallyline/transforms/rank"
)

// A key of a top list spans series, which lie in different shards. So it is aggregated as a series of
// its own, with no tenant and one dimension, under a twin of its meter that follows all the meters.

// rankedPart returns the part of a series that is the meter's key, from 0 for the tenant, or -1.
func rankedPart(m *config.Meter) int {
	if m.Top == nil {
		return -1
	}
	if at := slices.Index(m.Dimensions(), m.Top.By); at >= 0 {
		return at + 2
	}
	return 0
}

// appendKeySeries appends the series of the key that a series belongs to.
func appendKeySeries(dst, series []byte, meters, part int) []byte {
	meter, rest := wire.CutUint(series)
	key, rest := wire.CutBytes(rest)
	unit, rest := wire.CutBytes(rest)
	for range part - 1 {
		key, rest = wire.CutBytes(rest)
	}
	return wire.AppendBytes(wire.AppendBytes(append(wire.AppendUint(dst, meter+uint64(meters)), 0), unit), key)
}

// isKey reports whether a series is that of a key.
func (r *rowMaker) isKey(series []byte) bool { return meterOf(series) >= len(r.meters) }

// leaders packs the best of the keys among some totals.
func (r *rowMaker) leaders(t *totals) []byte {
	var boards rank.Boards
	for i := range t.series.Len() {
		series := t.series.Key(i)
		if !r.isKey(series) {
			continue
		}
		twin, rest := wire.CutUint(series)
		unit, rest := wire.CutBytes(rest[1:])
		key, _ := wire.CutBytes(rest)
		meter := int(twin) - len(r.meters)
		s := t.series.Value(i)
		m, all := &r.meters[meter], s.plain
		if s.exceptions != 0 {
			all = t.exceptionsOf(s).over(m.kind, finalClasses, &s.plain)
		}
		if all.events == 0 {
			continue
		}
		if value, ok := all.value(m.kind); ok {
			all.number = decimal.SumOf(value)
		}
		boards.Offer(meter, m.Top.N, unit, rank.Entry{Key: key, Value: all.number}, all.events)
	}
	return boards.Append(nil)
}
