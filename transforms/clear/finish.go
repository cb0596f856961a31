package clear

import (
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/blob"
	"tallyline/io/parcel"
	"tallyline/schemas/job"
)

func init() { beam.RegisterType(reflect.TypeFor[*finishFn]()) }

// Finish takes the PCollection<KV<int, parcel.Batch>> that Parties returns. Once all shards of a
// window are cleared, it leaves the file for which the Feeder waits.
func Finish(s beam.Scope, j job.Job, cleared beam.PCollection) {
	s = s.Scope("Finish")
	beam.ParDo0(s, &finishFn{Job: j}, parcel.Shuffle(s, cleared))
}

type finishFn struct{ Job job.Job }

func (fn *finishFn) ProcessElement(_ int, cleared parcel.Batch) error {
	return job.Mark(blob.At(fn.Job.Reports).Put(finishedPath(&fn.Job, cleared.Sequence), nil))
}
