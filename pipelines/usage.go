// Package pipelines has Tallyline's three Beam graphs: Usage, Reconcile and Settlement. Each only
// joins transforms. What to run, and what to publish, is decided under internal.
package pipelines

import (
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"

	"tallyline/io/warehouse/sink"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
	"tallyline/transforms/aggregate"
	"tallyline/transforms/dedup"
	"tallyline/transforms/rank"
	"tallyline/transforms/source/live"
)

// source returns decoded events by identity shard and the records that it rejected. A live one
// also returns how far it has read.
type source func(s beam.Scope) (events, rejects, marks beam.PCollection)

// Usage is the one definition of fast and final numbers. A bounded source makes it a backfill, and
// an unbounded one a stream.
func Usage(c *config.Config, j job.Job, read source) *beam.Pipeline {
	pipeline, s := beam.NewPipelineWithRoot()

	events, rejects, marks := read(s)
	partials, leftOut := dedup.Events(s, j, events)
	windows := window.NewFixedWindows(j.Stride(time.Duration(c.Window)))
	lateness := beam.AllowedLateness(time.Duration(c.AllowedLateness))
	windowed := beam.WindowInto(s, windows, partials, lateness)
	rows, heaps := aggregate.Windows(s, j, windowed)

	written := []beam.PCollection{
		sink.Write(s, j, "usage", rows),
		sink.Write(s, j, "rejects", rejects),
		sink.Write(s, j, "left out", leftOut), // late events, unreadable values and detail
	}
	if rank.Wanted(c) {
		top := rank.Windows(s, j, heaps)
		written = append(written, sink.Write(s, j, "top", top))
	}
	sink.List(s, j, written...)
	if marks.IsValid() { // a live source records how far all rows have been written
		live.Commit(s, j, marks, written)
	}
	return pipeline
}
