// Package pipelines has Tallyline's Beam graphs.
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
	windowed := beam.WindowInto(s, window.NewFixedWindows(j.Stride(time.Duration(c.Window))), partials,
		beam.AllowedLateness(time.Duration(c.AllowedLateness)))
	rows, heaps := aggregate.Windows(s, j, windowed)

	written := []beam.PCollection{sink.Write(s, j, "usage", rows), sink.Write(s, j, "rejects", rejects), sink.Write(s, j, "left out", leftOut)}
	if rank.Wanted(c) {
		written = append(written, sink.Write(s, j, "top", rank.Windows(s, j, heaps)))
	}
	sink.List(s, j, written...)
	if marks.IsValid() {
		live.Commit(s, j, marks, written)
	}
	return pipeline
}
