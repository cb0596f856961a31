package clear

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/rtrackers/offsetrange"

	"tallyline/io/blob"
	"tallyline/io/parcel"
	"tallyline/io/reports"
	"tallyline/schemas/job"
	"tallyline/transforms/internal/tick"
)

func init() {
	beam.RegisterType(reflect.TypeFor[*ticksFn]())
	beam.RegisterType(reflect.TypeFor[*finishFn]())
}

// turn is one tick, as the feeder leaves it for the source in the job's reports folder.
type turn struct {
	Segment           int64
	Versions, Parties map[int][]parcel.Parcel // by shard
}

func collect(byShard *map[int][]parcel.Parcel) func(int, parcel.Batch) {
	*byShard = map[int][]parcel.Parcel{0: nil} // so that even an empty tick reaches the last step
	return func(shard int, b parcel.Batch) { (*byShard)[shard] = append((*byShard)[shard], b.Parcels...) }
}

func tickPath(j *job.Job, number int64) string {
	return blob.Join(j.Reports, fmt.Sprint("tick-", number))
}

func finishedPath(j *job.Job, segment int64) string {
	return blob.Join(j.Reports, fmt.Sprint("finished-", segment))
}

const pollEvery = 10 * time.Millisecond

// run returns once all steps have done with the tick.
func (t *turn) run(ctx context.Context, j *job.Job, number int64) error {
	store := blob.At(j.Reports)
	path := tickPath(j, number)
	finished := finishedPath(j, t.Segment)
	text, err := json.Marshal(t)
	if err == nil {
		err = store.Put(path, text)
	}
	for ; err == nil && !blob.Exists(finished); err = context.Cause(ctx) {
		time.Sleep(pollEvery)
	}
	if err != nil {
		return err
	}
	return errors.Join(store.Remove(path), store.Remove(finished))
}

// Ticks returns what a Feeder sends, as two unbounded PCollection<KV<int, parcel.Batch>>: versions by
// document, and the rest of their parties by party. Each tick has a window of its own.
func Ticks(s beam.Scope, j job.Job) (versions, parties beam.PCollection) {
	s = s.Scope("Ticks")
	versions, parties = beam.ParDo2(s, &ticksFn{Job: j}, beam.Impulse(s))
	each := window.NewFixedWindows(time.Second)
	return beam.WindowInto(s, each, versions), beam.WindowInto(s, each, parties)
}

// ticksFn takes a tick's number, in seconds, for its time.
type ticksFn struct{ Job job.Job }

func (*ticksFn) CreateInitialRestriction([]byte) offsetrange.Restriction {
	return offsetrange.Restriction{Start: 1, End: math.MaxInt64}
}

func (*ticksFn) SplitRestriction(_ []byte, ticks offsetrange.Restriction) []offsetrange.Restriction {
	return []offsetrange.Restriction{ticks}
}

func (*ticksFn) RestrictionSize([]byte, offsetrange.Restriction) float64 { return 1 }

func (*ticksFn) CreateTracker(ticks offsetrange.Restriction) *sdf.LockRTracker {
	return tick.NewTracker(ticks)
}

func (*ticksFn) InitialWatermarkEstimatorState(beam.EventTime, offsetrange.Restriction, []byte) int64 {
	return 0
}

func (*ticksFn) CreateWatermarkEstimator(millis int64) *sdf.ManualWatermarkEstimator {
	return tick.NewWatermark(millis)
}

func (*ticksFn) WatermarkEstimatorState(watermark *sdf.ManualWatermarkEstimator) int64 {
	return watermark.State.UnixMilli()
}

// longestWait is how long the source waits for a tick before it lets the runner commit.
const longestWait = 200 * time.Millisecond

func (fn *ticksFn) ProcessElement(
	watermark *sdf.ManualWatermarkEstimator, tracker *sdf.LockRTracker, _ []byte, versions, parties func(beam.EventTime, int, parcel.Batch),
) (sdf.ProcessContinuation, error) {
	if !blob.Exists(fn.Job.Reports) { // Flink keeps a job whose source has only stopped
		return sdf.StopProcessing(), job.Mark(errors.New("the run is over, and its folder is gone"))
	}
	if reports.AskedToStop(&fn.Job) {
		tracker.TryClaim(int64(math.MaxInt64))
		return sdf.StopProcessing(), nil
	}
	number := tracker.GetRestriction().(offsetrange.Restriction).Start
	path := tickPath(&fn.Job, number)
	for began := time.Now(); !blob.Exists(path); time.Sleep(pollEvery) {
		if time.Since(began) > longestWait {
			return sdf.ResumeProcessingIn(0), nil
		}
	}
	var t turn
	text, err := blob.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &t)
	}
	if err != nil || !tracker.TryClaim(number) {
		return sdf.StopProcessing(), job.Mark(err)
	}
	at := time.Unix(number, 0)
	for shard, parcels := range t.Versions {
		versions(mtime.FromTime(at), shard, parcel.Batch{Parcels: parcels, Sequence: t.Segment})
	}
	for shard, parcels := range t.Parties {
		parties(mtime.FromTime(at), shard, parcel.Batch{Parcels: parcels, Sequence: t.Segment})
	}
	watermark.UpdateWatermark(at.Add(time.Second))
	return sdf.ResumeProcessingIn(0), nil
}

// Finish takes what Clear returns, and tells the launching program when all shards of a window are cleared.
func Finish(s beam.Scope, j job.Job, cleared beam.PCollection) {
	s = s.Scope("Finish")
	beam.ParDo0(s, &finishFn{Job: j}, parcel.Shuffle(s, cleared))
}

type finishFn struct{ Job job.Job }

func (fn *finishFn) ProcessElement(_ int, cleared parcel.Batch) error {
	return job.Mark(blob.At(fn.Job.Reports).Put(finishedPath(&fn.Job, cleared.Sequence), nil))
}
