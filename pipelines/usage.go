// Package pipelines has Tallyline's Beam pipelines, and the runs that publish their results.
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
)

// source returns decoded events by identity shard, and the records that it rejected.
type source func(s beam.Scope) (events, rejects beam.PCollection)

// usage is the one definition of fast and final numbers. A bounded source makes it a backfill, and
// an unbounded one a stream.
func usage(c *config.Config, j job.Job, read source) *beam.Pipeline {
	pipeline, s := beam.NewPipelineWithRoot()

	events, rejects := read(s)
	partials, leftOut := dedup.Events(s, j, events)
	windowed := beam.WindowInto(s, window.NewFixedWindows(time.Duration(c.Window)), partials,
		beam.AllowedLateness(time.Duration(c.AllowedLateness)))
	rows := aggregate.Windows(s, j, windowed)

	sink.Write(s, j, "usage", rows)
	sink.Write(s, j, "rejects", rejects)
	sink.Write(s, j, "left out", leftOut)
	return pipeline
}
