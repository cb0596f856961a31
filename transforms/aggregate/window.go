package aggregate

import (
	"slices"
	"sync/atomic"
	"time"

	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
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
	shards   int
	ranked   bool
	stride   time.Duration
	kinds    []kind
	calendar calendar.Calendar
	store    *parcel.Store
	workers  []mergeWorker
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
	m := &merger{shards: j.Shards, ranked: rank.Wanted(c), stride: j.Stride(time.Duration(c.Window)),
		kinds: kindsOf(c), calendar: c.Calendar(), store: parcel.NewStore(j.Scratch), workers: make([]mergeWorker, parcel.Workers())}
	meters := metersOf(j, c)
	for i := range m.workers {
		m.workers[i].runID = j.RunID
		m.workers[i].meters = meters
		m.workers[i].newSeries = make([]int64, len(m.kinds), len(m.kinds)+16)
	}
	return m, nil
}

func (m *merger) newWindow(start int64) *window {
	w := &window{start: start, series: make([]atomic.Int64, len(m.kinds)/2)}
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
		emit(int(w.start%int64(m.stride)/int64(m.calendar.Window)), boards.Element(shard))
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
				if err := m.mergeInto(w.buckets[bucket], w, worker, parcels, parcel.Stretch{First: bucket, End: bucket + 1}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if len(stretches) <= 1 {
		return work(emit)
	}
	return parcel.Relay(func(relay func(func())) error {
		return work(func(rows tables.Batch) { relay(func() { emit(rows) }) })
	})
}

func (m *merger) mergeInto(t *totals, w *window, worker *mergeWorker, parcels []parcel.Parcel, stretch parcel.Stretch) (err error) {
	for i := range parcels {
		if worker.packed, err = m.store.Read(worker.packed[:0], parcels[i:i+1], stretch.First, stretch.End); err != nil {
			return err
		}
		t.merge(worker.packed, m.kinds, worker.newSeries)
		for meter, added := range worker.newSeries {
			// Series are spread evenly, so one shard stands for all.
			worker.newSeries[meter] = 0
			if added > 0 && meter < len(worker.meters) && w.series[meter].Add(added)*int64(m.shards) > maxSeries {
				return worker.tooManySeries(meter, t)
			}
		}
	}
	if worker.addChanged(t) {
		w.leaders[stretch.First] = worker.leaders(t)
	}
	return nil
}
