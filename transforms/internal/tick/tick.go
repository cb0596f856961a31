// Package tick has what the sources of a stream share. A source is a splittable DoFn that emits
// numbered ticks in order, and promises with each that no earlier arrival than its watermark follows.
package tick

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/rtrackers/offsetrange"

	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
)

// EventTime returns Beam's time for an arrival time. It is earlier by the allowed lateness, so a
// window expires just when its events become late. That holds even on Prism, which gives stateful
// steps no lateness of their own.
func EventTime(c calendar.Calendar, arrival int64) beam.EventTime {
	return mtime.FromTime(time.Unix(0, arrival).Add(-c.Lateness))
}

// NewTracker returns a tracker of ticks that lets a source pause, but never run in two places.
func NewTracker(ticks offsetrange.Restriction) *sdf.LockRTracker {
	return sdf.NewLockRTracker(inOrder{offsetrange.NewTracker(ticks)})
}

type inOrder struct{ *offsetrange.Tracker }

func (t inOrder) TrySplit(fraction float64) (primary, residual any, err error) {
	if fraction > 0 {
		return t.GetRestriction(), nil, nil
	}
	return t.Tracker.TrySplit(0)
}

func (inOrder) IsBounded() bool { return false }

// Prism queues whatever a step emits, so a source that shares its process watches this count of the
// bytes that are on their way.
var inFlight sync.Map // of *atomic.Int64, by run

func inFlightOf(j *job.Job) *atomic.Int64 {
	count, _ := inFlight.LoadOrStore(j.RunID, new(atomic.Int64))
	return count.(*atomic.Int64)
}

// weigh returns what a batch adds to the bytes in flight.
func weigh(batch parcel.Batch) int64 {
	weight := int64(64 << 10) // so that empty ticks count too
	for i := range batch.Parcels {
		weight += batch.Parcels[i].Size()
	}
	return weight
}

// Sent counts a batch that a step emits, and returns it.
func Sent(j *job.Job, batch parcel.Batch) parcel.Batch {
	inFlightOf(j).Add(weigh(batch))
	return batch
}

// Taken counts a batch that a step has processed.
func Taken(j *job.Job, batch parcel.Batch) { inFlightOf(j).Add(-weigh(batch)) }

// Crowded reports whether a live source should let the later steps catch up.
func Crowded(j *job.Job) bool { return j.Live.InProcess && inFlightOf(j).Load() > 32<<20 }

// NewWatermark returns a source's watermark estimator. A source that resumes passes its last one.
func NewWatermark(millis int64) *sdf.ManualWatermarkEstimator {
	return &sdf.ManualWatermarkEstimator{State: time.UnixMilli(millis)}
}
