package pipelines

import (
	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/warehouse/sink"
	"tallyline/schemas/job"
	"tallyline/transforms/compare"
)

// Reconcile compares fast with final numbers. The files hold the rows of both, and what a stream
// should have counted, as the warehouse exported them for p.Query.
func Reconcile(j job.Job, p compare.Params, files []string) *beam.Pipeline {
	pipeline, s := beam.NewPipelineWithRoot()

	sides := compare.Read(s, j, p, files)
	differences := compare.Judge(s, j, p, sides)
	sink.List(s, j, sink.Write(s, j, "divergence", differences))
	return pipeline
}
