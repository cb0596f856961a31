package aggregate

import (
	"tallyline/schemas/keyed"
	"tallyline/schemas/measure"
	"tallyline/schemas/wire"
)

// totals is the second stage: the whole of some series in one window.
type totals struct {
	series     keyed.Table[total]
	members    keyed.Table[classSet] // of the events that had it; the key is a series' index and a value
	exceptions []exceptions

	// What has changed since rows were last made:
	changed     []int32
	sentMembers int

	key []byte
}

type total struct {
	plain      measure.State
	exceptions int32 // an index from 1, if it has events of other classes
	changed    bool
}

// merge adds packed partials, and counts new series by meter.
func (t *totals) merge(packed []byte, aggregations []*measure.Aggregation, newSeries []int64) {
	var p partial
	for len(packed) > 0 {
		var a *measure.Aggregation
		a, packed = p.cut(packed, aggregations)
		index, fresh := t.series.Find(p.series)
		if fresh {
			newSeries[meterOf(p.series)]++
		}
		if a.Distinct() {
			t.key = append(wire.AppendUint(t.key[:0], uint64(index)), p.member...)
			member, _ := t.members.Find(t.key)
			if p.class == Plain && *t.members.Value(member)&(1<<Plain) == 0 {
				p.CountMember()
			}
			*t.members.Value(member) |= 1 << p.class
		}
		s := t.series.Value(index)
		if p.class == Plain {
			a.Merge(&s.plain, &p.State)
		} else {
			a.Merge(&t.exceptionsOf(s).byClass[p.class], &p.State)
		}
		if !s.changed {
			s.changed = true
			t.changed = append(t.changed, int32(index))
		}
	}
}

func (t *totals) exceptionsOf(s *total) *exceptions {
	if s.exceptions == 0 {
		t.exceptions = append(t.exceptions, exceptions{})
		s.exceptions = int32(len(t.exceptions))
	}
	return &t.exceptions[s.exceptions-1]
}

// noteExceptionalMembers tells each series of the values that none of its plain events had.
func (t *totals) noteExceptionalMembers() {
	for i := 0; i < t.members.Len() && len(t.exceptions) > 0; i++ {
		if had := *t.members.Value(i); had&(1<<Plain) == 0 {
			index, _ := wire.CutUint(t.members.Key(i))
			x := t.exceptionsOf(t.series.Value(int(index)))
			x.members = append(x.members, had)
		}
	}
}

// markSent forgets what has changed, once its rows are made.
func (t *totals) markSent() {
	for _, index := range t.changed {
		t.series.Value(int(index)).changed = false
	}
	t.changed = t.changed[:0]
	t.sentMembers = t.members.Len()
}

func (t *totals) reset() {
	t.series.Reset()
	t.members.Reset()
	t.exceptions = t.exceptions[:0]
	t.changed = t.changed[:0]
	t.sentMembers = 0
}
