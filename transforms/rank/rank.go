// Package rank finds the exact top N keys of each window. Aggregation puts all of a key into one
// shard, so the top N of all shards' heaps is the window's.
package rank

import (
	"reflect"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
)

func init() {
	beam.RegisterType(reflect.TypeFor[*windowsFn]())
	beam.RegisterType(reflect.TypeFor[*refreshFn]())
}

// Element returns a shard's boards as Windows takes them.
func (bs *Boards) Element(shard int) []byte { return bs.Append(wire.AppendUint(nil, uint64(shard))) }

// Windows takes a windowed PCollection<KV<int, []byte>> of each shard's Element, keyed by the place of
// its metering window in Beam's, and returns a PCollection<tables.Batch>. A stream makes a window's list anew
// whenever a shard's heap changes.
func Windows(s beam.Scope, j job.Job, heaps beam.PCollection) beam.PCollection {
	s = s.Scope("Rank")
	if !j.Streaming() {
		return beam.ParDo(s, &windowsFn{Job: j}, beam.GroupByKey(s, heaps))
	}
	return beam.ParDo(s, &refreshFn{Job: j, Heaps: state.MakeValueState[[]byte]("heaps")}, heaps)
}

// windowsFn gets the heaps of all shards at once.
type windowsFn struct {
	Job    job.Job
	lister lister
}

func (fn *windowsFn) Setup() error { return fn.lister.setup(&fn.Job) }

func (fn *windowsFn) ProcessElement(w beam.Window, place int, next func(*[]byte) bool, emit func(tables.Batch)) {
	var boards Boards
	for element := []byte(nil); next(&element); {
		_, packed := wire.CutUint(element)
		boards.Merge(slices.Clone(packed))
	}
	emit(fn.lister.rows(w, place, &boards))
}

// refreshFn keeps each shard's latest heaps in state.
type refreshFn struct {
	Job    job.Job
	Heaps  state.Value[[]byte]
	lister lister
}

func (fn *refreshFn) Setup() error { return fn.lister.setup(&fn.Job) }

func (fn *refreshFn) ProcessElement(
	w beam.Window, p state.Provider, place int, element []byte, emit func(tables.Batch),
) error {
	stored, _, err := fn.Heaps.Read(p)
	if err != nil {
		return err
	}
	var boards Boards
	var kept []byte
	shard, fresh := wire.CutUint(element)
	for at := range uint64(fn.Job.Shards) {
		var packed []byte
		if len(stored) > 0 {
			packed, stored = wire.CutBytes(stored)
		}
		// A runner need not keep a shard's elements in order, so the one with more events is the newer.
		if at == shard && eventsOf(fresh) > eventsOf(packed) {
			packed = fresh
		}
		kept = wire.AppendBytes(kept, packed)
		boards.Merge(packed)
	}
	emit(fn.lister.rows(w, place, &boards))
	return fn.Heaps.Write(p, kept)
}

// lister turns boards into rows.
type lister struct {
	calendar calendar.Calendar
	meters   []tables.Top // what all rows of each meter have
}

func (l *lister) setup(j *job.Job) error {
	c, err := j.Metering.Config()
	if err != nil {
		return err
	}
	l.calendar = c.Calendar()
	l.meters = make([]tables.Top, len(c.Meters))
	for i, m := range c.Meters {
		if m.Top == nil {
			continue
		}
		l.meters[i] = tables.Top{
			RunID:    j.RunID,
			Meter:    m.Slug,
			Lineage:  j.Lineage(c, &m),
			RankedBy: m.Top.By,
			Size:     int64(m.Top.N),
		}
	}
	return nil
}

func (l *lister) rows(w beam.Window, place int, boards *Boards) (rows tables.Batch) {
	first := w.(window.IntervalWindow).Start.ToTime()
	start := first.Add(time.Duration(place) * l.calendar.Window).UnixNano()
	for _, b := range boards.all {
		row := l.meters[b.meter]
		row.Day = l.calendar.Day(start)
		row.WindowStart = tables.MicrosOf(start)
		row.Unit = b.unit
		row.Events = b.events
		for _, entry := range b.ranked() {
			row.Rank++
			row.Key = tables.Optional(string(entry.Key))
			row.Value = nil
			if value, ok := entry.Value.Decimal(); ok {
				row.Value = tables.Number(value.AppendBytes(nil))
			}
			rows.Top = append(rows.Top, row)
		}
	}
	return rows
}

// Wanted reports whether any meter has a top list.
func Wanted(c *config.Config) bool {
	return slices.ContainsFunc(c.Meters, func(m config.Meter) bool { return m.Top != nil })
}
