package parcel

import (
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
)

func init() {
	register.Function2x2(gatherFn)
	register.Iter1[Batch]()
	register.Emitter2[int, Batch]()
}

// Gather joins all batches of a key and window into one. It takes a bounded
// PCollection<KV<int, Batch>> and returns another.
func Gather(s beam.Scope, batches beam.PCollection) beam.PCollection {
	s = s.Scope("Gather")
	return beam.ParDo(s, gatherFn, beam.GroupByKey(s, batches))
}

func gatherFn(key int, next func(*Batch) bool) (int, Batch) { return key, Join(next) }

// Join returns one batch with the parcels of all that next yields.
func Join(next func(*Batch) bool) Batch {
	var all, batch Batch
	for next(&batch) {
		all.Parcels = append(all.Parcels, batch.Parcels...)
	}
	return all
}
