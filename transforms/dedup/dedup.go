// Package dedup lets each business fact count once, however often it is delivered.
package dedup

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"tallyline/io/parcel"
	"tallyline/io/reports"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/aggregate"
	"tallyline/transforms/internal/memo"
	"tallyline/transforms/internal/tick"
)

func init() {
	beam.RegisterType(reflect.TypeFor[*dedupFn]())
	register.Emitter3[beam.EventTime, int, parcel.Batch]()
}

// Events takes a PCollection<KV<int, parcel.Batch>> of events by identity shard, in the global
// window: one batch for each shard if it is bounded, else one for each tick.
//
// It returns the partial results of the events that count, as a PCollection<KV<int, parcel.Batch>>
// by series shard, each stamped with the last instant of its window. Late events and unreadable
// values go to a PCollection<tables.Batch>, so the runner never has anything to drop.
func Events(s beam.Scope, j job.Job, events beam.PCollection) (partials, rows beam.PCollection) {
	return beam.ParDo2(s.Scope("Dedup"), newDedupFn(j), events)
}

func newDedupFn(j job.Job) *dedupFn {
	fn := &dedupFn{Job: j, Ring: state.MakeValueState[[]byte]("ring")}
	for i, bag := range fn.bags() {
		*bag = state.MakeBagState[parcel.Batch](fmt.Sprint("seen", i))
	}
	return fn
}

type dedupFn struct {
	Job  job.Job
	Ring state.Value[[]byte]
	// Beam finds state by field, and not within arrays.
	Seen0, Seen1, Seen2, Seen3, Seen4, Seen5 state.Bag[parcel.Batch]

	store     *parcel.Store
	combiners []*aggregate.Combiner // those of the workers
	workers   []*worker
}

func (fn *dedupFn) Setup() error {
	c, err := fn.Job.Metering.Config()
	if err != nil {
		return err
	}
	fn.store = parcel.NewStore(fn.Job.Scratch)
	for range parcel.Workers() {
		combiner := aggregate.NewCombiner(c, fn.Job.Shards, fn.store)
		fn.workers = append(fn.workers, newWorker(&fn.Job, c, combiner))
		fn.combiners = append(fn.combiners, combiner)
	}
	return nil
}

func (fn *dedupFn) ProcessElement(
	ctx context.Context, p state.Provider, shard int, batch parcel.Batch,
	partials func(beam.EventTime, int, parcel.Batch), rows func(tables.Batch),
) (err error) {
	defer tick.Taken(&fn.Job, batch)
	if fn.Job.Streaming() {
		err = fn.processTick(ctx, p, shard, batch, rows)
	} else {
		err = fn.process(ctx, shard, batch, nil, rows) // it is the shard's only batch
	}
	if err != nil {
		return job.Mark(err)
	}

	emit := func(windowEnd time.Time, seriesShard int, parcels []parcel.Parcel) {
		lastInstant := mtime.FromTime(windowEnd.Add(-time.Millisecond))
		out := parcel.Batch{Parcels: parcels, Watermark: batch.Watermark}
		partials(lastInstant, seriesShard, tick.Sent(&fn.Job, out))
	}
	stride := fn.Job.Stride(fn.workers[0].calendar.Window)
	return job.Mark(aggregate.Drain(fn.combiners, stride, emit))
}

// processTick is process for a stream, which remembers identities from one batch to the next.
func (fn *dedupFn) processTick(
	ctx context.Context, p state.Provider, shard int, batch parcel.Batch, rows func(tables.Batch),
) error {
	key := memo.Key{RunID: fn.Job.RunID, Shard: shard}
	seen, r, err := fn.recall(p, key)
	if err != nil {
		return err
	}
	if err := fn.process(ctx, shard, batch, seen, rows); err != nil {
		return err
	}
	return fn.remember(p, key, seen, r, batch.Watermark)
}

// crowdedBytes is some 6,000,000 events, which take 2 GB to judge. Sources make enough shards that a
// bucket gets this large only through one identity.
const crowdedBytes = 384 << 20

var errCrowded = errors.New("millions of records have one and the same identity, " +
	"which is past the limit of about 6,000,000 deliveries of an event; " +
	"see with check which property is read as the identity, and set input.identity")

// process shares a batch's buckets among the workers, and saves their report.
func (fn *dedupFn) process(
	ctx context.Context, shard int, batch parcel.Batch, seen *memory, rows func(tables.Batch),
) error {
	report := tally.NewReport(fmt.Sprint("dedup-", shard, "-", batch.Sequence))
	// A segment that an earlier run has committed only rebuilds state, and the windows still open then.
	committed := fn.Job.Live != nil && batch.Sequence <= fn.Job.Live.Committed
	if committed {
		batch.Watermark = fn.Job.Live.CommittedMark
	}
	err := parcel.Relay(func(relay func(func())) error {
		send := func(found tables.Batch) { relay(func() { rows(found) }) }
		for _, w := range fn.workers {
			w.begin(batch.Watermark, committed, send)
		}
		err := parcel.Share(parcel.Stretches(batch.Parcels), func(i int, stretch parcel.Stretch) (err error) {
			if stretch.Size > crowdedBytes {
				return errCrowded
			}
			w := fn.workers[i]
			w.block, err = fn.store.Read(w.block[:0], batch.Parcels, stretch.First, stretch.End)
			if err != nil {
				return err
			}
			w.process(w.block, seen)
			return nil
		})
		for _, w := range fn.workers {
			report.Merge(w.end())
		}
		return err
	})
	if err != nil || committed {
		return err
	}
	return reports.Save(ctx, &fn.Job, report)
}

func (fn *dedupFn) FinishBundle(func(beam.EventTime, int, parcel.Batch), func(tables.Batch)) error {
	return fn.store.Close()
}
