// Package aggregate turns events into one value for each series and window, in two stages. A Combiner
// folds events into partial results where they are deduplicated, and Windows merges those by series.
// The arithmetic is that of package measure.
package aggregate

import (
	"cmp"
	"iter"
	"maps"
	"reflect"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"

	"tallyline/io/parcel"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/internal/memo"
	"tallyline/transforms/internal/tick"
)

func init() {
	beam.RegisterType(reflect.TypeFor[*windowsFn]())
	beam.RegisterType(reflect.TypeFor[*refreshFn]())
}

// Windows takes a windowed PCollection<KV<int, parcel.Batch>> of partials by shard. It returns a
// PCollection<tables.Batch> of rows, and a PCollection<KV<int, []byte>> of each shard's heaps, for
// rank.Windows. A bounded run makes each row once. A stream makes a series' row anew whenever
// partials change it.
func Windows(s beam.Scope, j job.Job, partials beam.PCollection) (rows, heaps beam.PCollection) {
	s = s.Scope("Aggregate")
	if !j.Streaming() {
		return beam.ParDo2(s, &windowsFn{Job: j}, beam.GroupByKey(s, partials))
	}
	return beam.ParDo2(s, newRefreshFn(j), partials)
}

// byWindow sorts parcels, and yields those of each window.
func byWindow(parcels []parcel.Parcel) iter.Seq2[int64, []parcel.Parcel] {
	slices.SortFunc(parcels, func(a, b parcel.Parcel) int { return cmp.Compare(a.Window, b.Window) })
	return func(yield func(int64, []parcel.Parcel) bool) {
		for rest := parcels; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Window == rest[0].Window {
				n++
			}
			if !yield(rest[0].Window, rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// windowsFn gets all partials of a shard at once.
type windowsFn struct {
	Job    job.Job
	merger *merger
}

func (fn *windowsFn) Setup() (err error) {
	fn.merger, err = newMerger(&fn.Job)
	return err
}

func (fn *windowsFn) ProcessElement(
	shard int, next func(*parcel.Batch) bool, emit func(tables.Batch), heaps func(int, []byte),
) error {
	defer fn.merger.flush(emit)
	for start, parcels := range byWindow(parcel.Join(next).Parcels) {
		whole := fn.merger.newWindow(start)
		if err := fn.merger.merge(whole, parcels, emit); err != nil {
			return job.Mark(err)
		}
		fn.merger.sendLeaders(whole, shard, heaps)
	}
	return nil
}

func (fn *windowsFn) FinishBundle(func(tables.Batch), func(int, []byte)) error {
	return fn.merger.store.Close()
}

// refreshFn keeps a window's partials in state, which the runner frees when the window expires, and
// their totals in memory.
type refreshFn struct {
	Job      job.Job
	Token    state.Value[int64]
	Partials state.Bag[parcel.Batch]

	merger    *merger
	watermark int64
}

func newRefreshFn(j job.Job) *refreshFn {
	return &refreshFn{
		Job:      j,
		Token:    state.MakeValueState[int64]("token"),
		Partials: state.MakeBagState[parcel.Batch]("partials"),
	}
}

// stride is the metering windows within one of Beam's.
type stride struct {
	windows   map[int64]*window
	watermark int64 // the windows that had closed by this are left out
}

var openWindows memo.Cache[*stride]

func (fn *refreshFn) Setup() (err error) {
	fn.merger, err = newMerger(&fn.Job)
	return err
}

func (fn *refreshFn) ProcessElement(
	w beam.Window, p state.Provider, shard int, batch parcel.Batch,
	emit func(tables.Batch), heaps func(int, []byte),
) error {
	defer tick.Taken(&fn.Job, batch)
	if batch.Watermark > fn.watermark {
		fn.watermark = batch.Watermark
		openWindows.Drop(func(key memo.Key) bool {
			return key.RunID == fn.Job.RunID && fn.closed(key.Window, fn.watermark)
		})
	}
	last := fn.merger.calendar.WindowStart(w.MaxTimestamp().ToTime().UnixNano())
	key := memo.Key{RunID: fn.Job.RunID, Shard: shard, Window: last}
	open, err := fn.recall(p, key, batch.Parcels)
	if err != nil {
		return job.Mark(err)
	}
	sendLeaders := func(changed *window) { fn.merger.sendLeaders(changed, shard, heaps) }
	if err := fn.refresh(open, batch.Parcels, emit, sendLeaders); err != nil {
		return job.Mark(err)
	}
	if err := fn.Partials.Add(p, batch); err != nil {
		return job.Mark(err)
	}
	// A window that has closed is forgotten, and any straggler has it rebuilt.
	maps.DeleteFunc(open.windows, func(start int64, _ *window) bool { return fn.closed(start, batch.Watermark) })
	open.watermark = max(open.watermark, batch.Watermark)
	return job.Mark(fn.Token.Write(p, openWindows.Keep(key, open)))
}

func (fn *refreshFn) closed(start, watermark int64) bool {
	return fn.merger.calendar.Closes(start) <= watermark
}

func (fn *refreshFn) refresh(
	open *stride, parcels []parcel.Parcel, emit func(tables.Batch), changed func(*window),
) error {
	defer fn.merger.flush(emit)
	for start, own := range byWindow(parcels) {
		if open.windows[start] == nil {
			open.windows[start] = fn.merger.newWindow(start)
			open.windows[start].buckets = make([]*totals, seriesBuckets)
		}
		if err := fn.merger.merge(open.windows[start], own, emit); err != nil {
			return err
		}
		changed(open.windows[start])
	}
	return nil
}

// recall returns the totals so far: from memory if they are there, and else rebuilt from state.
func (fn *refreshFn) recall(p state.Provider, key memo.Key, arriving []parcel.Parcel) (*stride, error) {
	token, known, err := fn.Token.Read(p)
	if err != nil {
		return nil, err
	}
	open, inMemory := openWindows.Take(key, token)
	forgotten := func(p parcel.Parcel) bool { return fn.closed(p.Window, open.watermark) }
	if inMemory && !slices.ContainsFunc(arriving, forgotten) {
		return open, nil
	}
	open = &stride{windows: map[int64]*window{}}
	if !known {
		return open, nil
	}
	batches, _, err := fn.Partials.Read(p)
	if err != nil {
		return nil, err
	}
	var parcels []parcel.Parcel
	for _, batch := range batches {
		parcels = append(parcels, batch.Parcels...)
	}
	// These rows and heaps were sent before.
	return open, fn.refresh(open, parcels, func(tables.Batch) {}, func(*window) {})
}

func (fn *refreshFn) FinishBundle(func(tables.Batch), func(int, []byte)) error {
	return fn.merger.store.Close()
}
