package aggregate

import (
	"encoding/binary"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
	"tallyline/schemas/measure"
	"tallyline/schemas/wire"
)

// aggregationsOf lists the aggregation of each meter, and then of each one's twin (see leaders.go).
func aggregationsOf(c *config.Config) []*measure.Aggregation {
	aggregations := make([]*measure.Aggregation, len(c.Meters))
	for i := range c.Meters {
		aggregations[i] = c.Meters[i].Measure()
	}
	return append(aggregations, aggregations...)
}

// partial is what some events add to a series in one window.
type partial struct {
	series []byte // the meter's index, the tenant, the unit and the dimensions
	class  Class
	member []byte // where distinct values count, the one that all these events have
	measure.State
}

func appendSeries(dst []byte, e *event.Event, reading *event.Reading) []byte {
	dst = wire.AppendUint(dst, uint64(reading.Meter))
	dst = wire.AppendBytes(dst, e.Tenant)
	return append(dst, reading.Group...)
}

func meterOf(series []byte) int {
	meter, _ := wire.CutUint(series)
	return int(meter)
}

// append packs only what the aggregation reads.
func (p *partial) append(dst []byte, a *measure.Aggregation) []byte {
	dst = wire.AppendBytes(dst, p.series)
	dst = wire.AppendUint(dst, uint64(p.Events)*classes+uint64(p.class))
	switch {
	case !a.ReadsValue():
		return dst
	case a.Distinct():
		return wire.AppendBytes(dst, p.member)
	case a.Timed():
		dst = binary.LittleEndian.AppendUint64(dst, uint64(p.At))
	}
	return p.Number.AppendBytes(dst)
}

// cut reads what append wrote, and returns the aggregation of its meter.
func (p *partial) cut(src []byte, aggregations []*measure.Aggregation) (a *measure.Aggregation, rest []byte) {
	p.series, rest = wire.CutBytes(src)
	head, rest := wire.CutUint(rest)
	p.State = measure.State{Events: int64(head / classes)}
	p.class = Class(head % classes)
	a = aggregations[meterOf(p.series)]
	switch {
	case !a.ReadsValue():
		return a, rest
	case a.Distinct():
		p.member, rest = wire.CutBytes(rest)
		return a, rest
	case a.Timed():
		p.At = int64(binary.LittleEndian.Uint64(rest))
		rest = rest[8:]
	}
	p.Number = decimal.SumFromBytes(rest)
	return a, rest[decimal.SumSize:]
}
