package aggregate

import (
	"tallyline/schemas/decimal"
	"tallyline/schemas/wire"
	"tallyline/transforms/keyed"
)

// totals is the second stage: the whole of some series in one window.
type totals struct {
	series  keyed.Table[total]
	members keyed.Table[bool] // whether an event that was on time had it; the key is a series' index and a value

	// What has changed since rows were last made:
	changed     []int32
	sentMembers int

	key []byte
}

type total struct {
	all, onTime accumulator
	changed     bool
}

var oneMember = decimal.SumOf(decimal.FromInt(1))

// merge adds packed partials, and counts new series by meter.
func (t *totals) merge(packed []byte, kinds []kind, newSeries []int64) {
	var p partial
	for len(packed) > 0 {
		var k kind
		k, packed = p.cut(packed, kinds)
		index, fresh := t.series.Find(p.series)
		if fresh {
			newSeries[meterOf(p.series)]++
		}
		s, all, onTime := t.series.Value(index), p.accumulator, p.accumulator
		if k == unique {
			t.key = append(wire.AppendUint(t.key[:0], uint64(index)), p.member...)
			member, fresh := t.members.Find(t.key)
			if fresh {
				all.number = oneMember
			}
			if hadOnTime := t.members.Value(member); !p.late && !*hadOnTime {
				*hadOnTime, onTime.number = true, oneMember
			}
		}
		if s.all.merge(k, &all); !p.late {
			s.onTime.merge(k, &onTime)
		}
		if !s.changed {
			s.changed, t.changed = true, append(t.changed, int32(index))
		}
	}
}

// settle forgets what has changed.
func (t *totals) settle() {
	for _, index := range t.changed {
		t.series.Value(int(index)).changed = false
	}
	t.changed, t.sentMembers = t.changed[:0], t.members.Len()
}

func (t *totals) reset() {
	t.series.Reset()
	t.members.Reset()
	t.changed, t.sentMembers = t.changed[:0], 0
}
