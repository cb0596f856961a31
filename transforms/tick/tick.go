// Package tick has what the sources of a stream share. A source is a splittable DoFn that emits
// numbered ticks in order, and promises with each that no earlier arrival than its watermark follows.
package tick

import (
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/rtrackers/offsetrange"

	"tallyline/schemas/calendar"
)

// EventTime returns Beam's time for an arrival time. It lies the allowed lateness behind, so a
// window expires just when its events become late, also where a runner gives stateful steps no
// lateness of their own, as Prism does.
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
