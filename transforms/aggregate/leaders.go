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

// rankedPart returns which part of a series is the key of the meter's top list: 0 is the tenant, 1 the
// unit, and the dimensions follow. It is -1 if the meter has no top list.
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
	dst = wire.AppendUint(dst, meter+uint64(meters))
	dst = append(dst, 0) // no tenant
	dst = wire.AppendBytes(dst, unit)
	return wire.AppendBytes(dst, key)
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
		unit, rest := wire.CutBytes(rest[1:]) // past the empty tenant
		key, _ := wire.CutBytes(rest)
		meter := int(twin) - len(r.meters)
		s := t.series.Value(i)
		m := &r.meters[meter]
		all := s.plain
		if s.exceptions != 0 {
			all = t.exceptionsOf(s).over(m.aggregation, finalClasses, &s.plain)
		}
		if all.Events == 0 {
			continue
		}
		entry := rank.Entry{Key: key, Value: all.Number} // A sum that overflows still ranks.
		if value, fits := m.aggregation.Result(&all); fits {
			entry.Value = decimal.SumOf(value)
		}
		boards.Offer(meter, m.Top.N, unit, entry, all.Events)
	}
	return boards.Append(nil)
}
