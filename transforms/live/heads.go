package live

import (
	"math"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/rtrackers/offsetrange"

	"tallyline/io/reports"
	"tallyline/schemas/job"
)

func init() { beam.RegisterType(reflect.TypeFor[*headsFn]()) }

// Heads archives a subscription's messages, for a step that reads the archive itself. It returns an
// unbounded PCollection<int64> with the number of the last segment, at once and whenever that rises.
func Heads(s beam.Scope, j job.Job) beam.PCollection {
	s = s.Scope("Heads")
	return beam.ParDo(s, &headsFn{sourceFn{Job: j}}, beam.Impulse(s))
}

type headsFn struct{ sourceFn }

func (fn *headsFn) ProcessElement(
	_ *sdf.ManualWatermarkEstimator, tracker *sdf.LockRTracker, _ []byte, emit func(int64),
) (sdf.ProcessContinuation, error) {
	in, err := ingestOf(&fn.Job, fn.config, fn.archive)
	if err != nil {
		return sdf.StopProcessing(), job.Mark(err)
	}
	if reports.AskedToStop(&fn.Job) {
		in.stop()
	}
	next := tracker.GetRestriction().(offsetrange.Restriction).Start
	if next == fn.Job.Live.First {
		emit(next - 1)
	}
	if ended := in.await(next, false); ended {
		tracker.TryClaim(int64(math.MaxInt64))
		return sdf.StopProcessing(), job.Mark(in.err)
	}
	if last := in.last.Load(); last >= next {
		if !tracker.TryClaim(last) {
			return sdf.StopProcessing(), nil
		}
		emit(last)
	}
	return sdf.ResumeProcessingIn(0), nil
}
