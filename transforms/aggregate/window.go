package aggregate

import (
	"slices"
	"sync/atomic"
	"time"

	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/schemas/measure"
	"tallyline/schemas/tables"
	"tallyline/transforms/rank"
)

// maxSeries is the most series that a meter may have in one window.
var maxSeries int64 = 5_000_000

// window is one shard of one window.
type window struct {
	start  int64
	series []atomic.Int64 // by meter
	// buckets keeps the totals between elements. It is nil if there is one element only.
	buckets []*totals
	// leaders holds packed heaps, under the first of the buckets that they come from.
	leaders [][]byte
}

// merger merges partials into windows, on all cores. It is not safe for concurrent use.
type merger struct {
	shards       int
	ranked       bool
	stride       time.Duration
	aggregations []*measure.Aggregation
	calendar     calendar.Calendar
	store        *parcel.Store
	workers      []mergeWorker
}

type mergeWorker struct {
	rowMaker
	scratch   totals
	packed    []byte
	newSeries []int64
	_         parcel.Apart
}

func newMerger(j *job.Job) (*merger, error) {
	c, err := j.Metering.Config()
	if err != nil {
		return nil, err
	}
	m := &merger{
		shards:       j.Shards,
		ranked:       rank.Wanted(c),
		stride:       j.Stride(time.Duration(c.Window)),
		aggregations: aggregationsOf(c),
		calendar:     c.Calendar(),
		store:        parcel.NewStore(j.Scratch),
		workers:      make([]mergeWorker, parcel.Workers()),
	}
	meters := metersOf(j, c)
	for i := range m.workers {
		m.workers[i].runID = j.RunID
		m.workers[i].meters = meters
		// The spare capacity keeps two workers' counts out of one cache line.
		m.workers[i].newSeries = make([]int64, len(m.aggregations), len(m.aggregations)+16)
	}
	return m, nil
}

func (m *merger) newWindow(start int64) *window {
	w := &window{start: start, series: make([]atomic.Int64, len(m.aggregations)/2)}
	if m.ranked {
		w.leaders = make([][]byte, seriesBuckets)
	}
	return w
}

// sendLeaders merges a window's heaps into one element, if it has any.
func (m *merger) sendLeaders(w *window, shard int, emit func(int, []byte)) {
	if packed := slices.Concat(w.leaders...); len(packed) > 0 {
		var boards rank.Boards
		boards.Merge(packed)
		place := w.start % int64(m.stride) / int64(m.calendar.Window)
		emit(int(place), boards.Element(shard))
	}
}

// flush emits the rows that have not yet made a full batch.
func (m *merger) flush(emit func(tables.Batch)) {
	for i := range m.workers {
		m.workers[i].rows.Send = emit
		m.workers[i].rows.Flush()
	}
}

// merge adds partials to a window, and makes a row for each series that they change.
func (m *merger) merge(w *window, parcels []parcel.Parcel, emit func(tables.Batch)) error {
	stretches := parcel.Stretches(parcels)
	day := m.calendar.Day(w.start)
	work := func(send func(tables.Batch)) error {
		return parcel.Share(stretches, func(i int, stretch parcel.Stretch) error {
			worker := &m.workers[i]
			worker.window = w.start
			worker.day = day
			worker.rows.Send = send
			return m.mergeStretch(w, worker, parcels, stretch)
		})
	}
	if len(stretches) <= 1 {
		return work(emit)
	}
	return parcel.Relay(func(relay func(func())) error {
		return work(func(rows tables.Batch) { relay(func() { emit(rows) }) })
	})
}

// mergeStretch merges some buckets: all at once, unless the window keeps each for the next element.
func (m *merger) mergeStretch(w *window, worker *mergeWorker, parcels []parcel.Parcel, stretch parcel.Stretch) error {
	if w.buckets == nil {
		worker.scratch.reset()
		return m.mergeInto(&worker.scratch, w, worker, parcels, stretch)
	}
	for bucket := stretch.First; bucket < stretch.End; bucket++ {
		if !slices.ContainsFunc(parcels, func(p parcel.Parcel) bool { return p.Has(bucket) }) {
			continue
		}
		if w.buckets[bucket] == nil {
			w.buckets[bucket] = new(totals)
		}
		one := parcel.Stretch{First: bucket, End: bucket + 1}
		if err := m.mergeInto(w.buckets[bucket], w, worker, parcels, one); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) mergeInto(
	t *totals, w *window, worker *mergeWorker, parcels []parcel.Parcel, stretch parcel.Stretch,
) (err error) {
	for i := range parcels {
		worker.packed, err = m.store.Read(worker.packed[:0], parcels[i:i+1], stretch.First, stretch.End)
		if err != nil {
			return err
		}
		t.merge(worker.packed, m.aggregations, worker.newSeries)
		for meter, added := range worker.newSeries {
			worker.newSeries[meter] = 0
			if added == 0 || meter >= len(worker.meters) {
				continue
			}
			// Series are spread evenly, so one shard stands for all.
			inShard := w.series[meter].Add(added)
			if inShard*int64(m.shards) > maxSeries {
				return worker.tooManySeries(meter, t)
			}
		}
	}
	if worker.addChanged(t) {
		w.leaders[stretch.First] = worker.leaders(t)
	}
	return nil
}
