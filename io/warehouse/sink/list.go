package sink

import (
	"context"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"tallyline/io/reports"
	"tallyline/schemas/job"
	"tallyline/schemas/tally"
)

func init() {
	beam.RegisterType(reflect.TypeFor[*listFn]())
	register.Iter1[[]byte]()
}

// List takes the PCollection<KV<int, []byte>> of each Write, and saves one report of all their files.
// Only bundles that the runner committed reach it, so a bounded run publishes no file of a failed
// attempt. A stream needs no such care: to the views, a repeated row is the same row.
//
// Prism keeps a core spinning while a stage without outputs runs. This stage waits for all sinks and
// so prevents that, which is why a replay on Prism has it too.
func List(s beam.Scope, j job.Job, written ...beam.PCollection) {
	localReplay := j.Live == nil && j.Scratch != ""
	if j.Streaming() && !localReplay {
		return
	}
	s = s.Scope("List")
	all := beam.Flatten(s, written...)
	beam.ParDo0(s, &listFn{Job: j}, beam.GroupByKey(s, all))
}

type listFn struct{ Job job.Job }

func (fn *listFn) ProcessElement(ctx context.Context, _ int, next func(*[]byte) bool) error {
	all := tally.NewReport("sinks")
	for packed := []byte(nil); next(&packed); {
		report, err := decode[tally.Report](packed)
		if err != nil {
			return err
		}
		all.Merge(&report)
	}
	return job.Mark(reports.Save(ctx, &fn.Job, all))
}
