package clear

import (
	"errors"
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

func init() { beam.RegisterType(reflect.TypeFor[*ticksFn]()) }

// Ticks returns what a Feeder sends, as two unbounded PCollection<KV<int, parcel.Batch>>: versions by
// document, and the rest of their parties by party. Each tick has a window of its own.
func Ticks(s beam.Scope, j job.Job) (versions, parties beam.PCollection) {
	s = s.Scope("Ticks")
	versions, parties = beam.ParDo2(s, &ticksFn{Job: j}, beam.Impulse(s))
	each := window.NewFixedWindows(time.Second)
	return beam.WindowInto(s, each, versions), beam.WindowInto(s, each, parties)
}

// ticksFn is a splittable DoFn whose position is the number of the next tick. That number is
// also the tick's event time, in seconds.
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
	watermark *sdf.ManualWatermarkEstimator,
	tracker *sdf.LockRTracker,
	_ []byte,
	versions, parties func(beam.EventTime, int, parcel.Batch),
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
	var t tickInput
	if err := readJSON(path, &t); err != nil {
		return sdf.StopProcessing(), job.Mark(err)
	}
	if !tracker.TryClaim(number) {
		return sdf.StopProcessing(), nil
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
