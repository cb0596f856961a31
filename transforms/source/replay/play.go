package replay

import (
	"errors"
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

// playFn emits one tick and yields, so that the runner commits it and moves the watermark.
type playFn struct {
	Job job.Job

	calendar calendar.Calendar
	store    *parcel.Store
	players  []player

	mutex   sync.Mutex
	byShard [][]parcel.Parcel
}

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
		fn.players = append(fn.players, player{packer: decode.NewIdentityPacker(fn.Job.Shards, fn.store, func(shard int, p parcel.Parcel) {
			fn.mutex.Lock()
			defer fn.mutex.Unlock()
			fn.byShard[shard] = append(fn.byShard[shard], p)
		})})
	}
	return nil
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
	watermark *sdf.ManualWatermarkEstimator, tracker *sdf.LockRTracker, plan Plan, emit func(beam.EventTime, int, parcel.Batch),
) (sdf.ProcessContinuation, error) {
	number := tracker.GetRestriction().(offsetrange.Restriction).Start
	if !tracker.TryClaim(number) {
		return sdf.StopProcessing(), nil
	}
	arrivals := calendar.Span{From: plan.Starts[number], To: plan.Starts[number+1]}
	if err := errors.Join(fn.pack(plan.Piles, arrivals), fn.store.Close()); err != nil {
		return sdf.StopProcessing(), job.Mark(err)
	}
	for shard, parcels := range fn.byShard {
		emit(tick.EventTime(fn.calendar, arrivals.From), shard, parcel.Batch{Parcels: parcels, Sequence: number, Watermark: arrivals.From})
	}
	if tracker.IsDone() {
		return sdf.StopProcessing(), nil
	}
	watermark.UpdateWatermark(tick.EventTime(fn.calendar, arrivals.To).ToTime())
	return sdf.ResumeProcessingIn(0), nil
}

// pack sorts the events of some arrivals by identity.
func (fn *playFn) pack(piles []Pile, arrivals calendar.Span) error {
	fn.byShard = make([][]parcel.Parcel, fn.Job.Shards)
	err := parcel.Share(piles, func(i int, pile Pile) error { return fn.players[i].play(fn.store, &pile, arrivals) })
	if err != nil {
		return err
	}
	return parcel.Share(fn.players, func(_ int, p player) error { return p.packer.Flush() })
}

func (p *player) play(store *parcel.Store, pile *Pile, arrivals calendar.Span) (err error) {
	if pile.Last < arrivals.From {
		return nil
	}
	after, _ := slices.BinarySearch(pile.Firsts, arrivals.From)
	end, _ := slices.BinarySearch(pile.Firsts, arrivals.To)
	if p.pages, err = store.Read(p.pages[:0], []parcel.Parcel{pile.Pages}, max(after-1, 0), end); err != nil {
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
