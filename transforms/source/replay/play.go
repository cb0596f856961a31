package replay

import (
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/rtrackers/offsetrange"

	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/event"
	"tallyline/schemas/job"
	"tallyline/transforms/decode"
	"tallyline/transforms/internal/tick"
)

func init() { beam.RegisterType(reflect.TypeFor[*playFn]()) }

// playFn emits one tick and yields, so that the runner commits it and moves the watermark.
type playFn struct {
	Job job.Job

	calendar calendar.Calendar
	store    *parcel.Store
	players  []player

	mutex   sync.Mutex
	byShard [][]parcel.Parcel
}

// player is what one goroutine needs to move events from sorted blocks into parcels.
type player struct {
	packer decode.Packer
	pages  []byte
}

func (fn *playFn) Setup() error {
	c, err := fn.Job.Metering.Config()
	if err != nil {
		return err
	}
	fn.calendar, fn.store = c.Calendar(), parcel.NewStore(fn.Job.Scratch)
	for range parcel.Workers() {
		packer := decode.NewIdentityPacker(fn.Job.Shards, fn.store, fn.keep)
		fn.players = append(fn.players, player{packer: packer})
	}
	return nil
}

func (fn *playFn) keep(shard int, p parcel.Parcel) {
	fn.mutex.Lock()
	defer fn.mutex.Unlock()
	fn.byShard[shard] = append(fn.byShard[shard], p)
}

func (fn *playFn) CreateInitialRestriction(plan Plan) offsetrange.Restriction {
	return offsetrange.Restriction{End: int64(len(plan.Starts) - 1)}
}

func (fn *playFn) SplitRestriction(_ Plan, ticks offsetrange.Restriction) []offsetrange.Restriction {
	return []offsetrange.Restriction{ticks}
}

func (fn *playFn) RestrictionSize(_ Plan, ticks offsetrange.Restriction) float64 { return ticks.Size() }

func (fn *playFn) CreateTracker(ticks offsetrange.Restriction) *sdf.LockRTracker {
	return tick.NewTracker(ticks)
}

func (fn *playFn) CreateWatermarkEstimator() *sdf.ManualWatermarkEstimator {
	return tick.NewWatermark(0)
}

func (fn *playFn) ProcessElement(
	watermark *sdf.ManualWatermarkEstimator,
	tracker *sdf.LockRTracker,
	plan Plan,
	emit func(beam.EventTime, int, parcel.Batch),
) (sdf.ProcessContinuation, error) {
	number := tracker.GetRestriction().(offsetrange.Restriction).Start
	if !tracker.TryClaim(number) {
		return sdf.StopProcessing(), nil
	}
	arrivals := calendar.Span{From: plan.Starts[number], To: plan.Starts[number+1]}
	if err := errors.Join(fn.pack(plan.Blocks, arrivals), fn.store.Close()); err != nil {
		return sdf.StopProcessing(), job.Mark(err)
	}
	for shard, parcels := range fn.byShard {
		batch := parcel.Batch{Parcels: parcels, Sequence: number, Watermark: arrivals.From}
		emit(tick.EventTime(fn.calendar, arrivals.From), shard, batch)
	}
	if tracker.IsDone() {
		return sdf.StopProcessing(), nil
	}
	watermark.UpdateWatermark(tick.EventTime(fn.calendar, arrivals.To).ToTime())
	return sdf.ResumeProcessingIn(0), nil
}

// pack sorts the events of some arrivals by identity.
func (fn *playFn) pack(blocks []SortedBlock, arrivals calendar.Span) error {
	fn.byShard = make([][]parcel.Parcel, fn.Job.Shards)
	err := parcel.Share(blocks, func(worker int, block SortedBlock) error {
		return fn.players[worker].play(fn.store, &block, arrivals)
	})
	if err != nil {
		return err
	}
	return parcel.Share(fn.players, func(_ int, p player) error { return p.packer.Flush() })
}

// play packs the events of a block that arrived within a span.
func (p *player) play(store *parcel.Store, block *SortedBlock, arrivals calendar.Span) (err error) {
	if block.Last < arrivals.From {
		return nil
	}
	after, _ := slices.BinarySearch(block.Firsts, arrivals.From)
	end, _ := slices.BinarySearch(block.Firsts, arrivals.To)
	first := max(after-1, 0) // the page before may reach into the span
	p.pages, err = store.Read(p.pages[:0], []parcel.Parcel{block.Pages}, first, end)
	if err != nil {
		return err
	}
	for packed := range event.Packed(p.pages).All() {
		if arrivals.Contains(packed.Arrival()) {
			if err := p.packer.Add(packed); err != nil {
				return err
			}
		}
	}
	return nil
}
