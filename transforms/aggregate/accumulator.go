package aggregate

import (
	"encoding/binary"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
	"tallyline/schemas/wire"
)

// kind is a config.Aggregation that is quick to switch on.
type kind byte

const (
	count kind = iota
	sum
	average
	minimum
	maximum
	latest
	unique
)

var kindByName = map[config.Aggregation]kind{
	config.Count: count, config.Sum: sum, config.Avg: average, config.Min: minimum, config.Max: maximum,
	config.Latest: latest, config.UniqueCount: unique,
}

// kindsOf lists the kind of each meter, and then of each one's twin.
func kindsOf(c *config.Config) []kind {
	kinds := make([]kind, len(c.Meters))
	for i := range c.Meters {
		kinds[i] = kindByName[c.Meters[i].Aggregation]
	}
	return append(kinds, kinds...)
}

func (k kind) numeric() bool { return k != count && k != unique }

// accumulator is the arithmetic of all aggregations. Merging is commutative and associative, so no
// order and no split of the events changes a result.
type accumulator struct {
	events int64
	number decimal.Sum // for UNIQUE_COUNT, the number of distinct values
	at     int64       // for LATEST, when the event with that number occurred
}

func (a *accumulator) merge(k kind, other *accumulator) {
	switch {
	case k == count || other.events == 0:
	case k == sum || k == average || k == unique:
		a.number = a.number.Add(other.number)
	case a.events == 0,
		k == minimum && other.number.Compare(a.number) < 0,
		k == maximum && other.number.Compare(a.number) > 0,
		k == latest && (other.at > a.at || other.at == a.at && other.number.Compare(a.number) > 0):
		a.number, a.at = other.number, other.at
	}
	a.events += other.events
}

// value returns the result, and false if a sum has overflowed.
func (a *accumulator) value(k kind) (decimal.Decimal, bool) {
	if k == count {
		return decimal.FromInt(a.events), true
	}
	number, ok := a.number.Decimal()
	if k == average && ok {
		number = number.Div(a.events)
	}
	return number, ok
}

// partial is what some events add to a series in one window.
type partial struct {
	series []byte // the meter's index, the tenant, the unit and the dimensions
	class  Class
	member []byte // for UNIQUE_COUNT, the value that they all have
	accumulator
}

func appendSeries(dst []byte, e *event.Event, reading *event.Reading) []byte {
	return append(wire.AppendBytes(wire.AppendUint(dst, uint64(reading.Meter)), e.Tenant), reading.Group...)
}

func meterOf(series []byte) int {
	meter, _ := wire.CutUint(series)
	return int(meter)
}

func (p *partial) append(dst []byte, k kind) []byte {
	dst = wire.AppendUint(wire.AppendBytes(dst, p.series), uint64(p.events)*classes+uint64(p.class))
	switch k {
	case count:
		return dst
	case unique:
		return wire.AppendBytes(dst, p.member)
	case latest:
		dst = binary.LittleEndian.AppendUint64(dst, uint64(p.at))
	}
	return p.number.AppendBytes(dst)
}

// cut reads what append wrote.
func (p *partial) cut(src []byte, kinds []kind) (k kind, rest []byte) {
	p.series, rest = wire.CutBytes(src)
	head, rest := wire.CutUint(rest)
	p.accumulator = accumulator{events: int64(head / classes)}
	p.class = Class(head % classes)
	switch k = kinds[meterOf(p.series)]; k {
	case count:
		return k, rest
	case unique:
		p.member, rest = wire.CutBytes(rest)
		return k, rest
	case latest:
		p.at = int64(binary.LittleEndian.Uint64(rest))
		rest = rest[8:]
	}
	p.number = decimal.SumFromBytes(rest)
	return k, rest[decimal.SumSize:]
}
