package parcel

import (
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
)

func init() {
	register.Function3x0(gatherFn)
	register.Function3x0(joinFn)
	register.Iter1[Batch]()
	register.Emitter2[int, Batch]()
}

// Gather joins all batches of each shard into one. It takes a bounded PCollection<KV<int, Batch>>
// and returns another. It uses a side input: a GroupByKey would stamp its results with the end of
// time, and whatever a later step stamps with an event's time would then be late.
func Gather(s beam.Scope, shards int, batches beam.PCollection) beam.PCollection {
	s = s.Scope("Gather")
	return beam.ParDo(s, gatherFn, Spread(s, Numbers(shards)), beam.SideInput{Input: batches})
}

// Shuffle is Gather for a cluster, where batches carry their blocks and would not fit in a side
// input. A bounded job has no watermark there, so a GroupByKey makes nothing late.
func Shuffle(s beam.Scope, batches beam.PCollection) beam.PCollection {
	s = s.Scope("Shuffle")
	return beam.ParDo(s, joinFn, beam.GroupByKey(s, batches))
}

func joinFn(shard int, next func(*Batch) bool, emit func(int, Batch)) { emit(shard, Join(next)) }

// Spread makes a PCollection whose elements different workers can take.
func Spread[T any](s beam.Scope, elements []T) beam.PCollection {
	if len(elements) == 1 {
		return beam.CreateList(s, elements)
	}
	return beam.Reshuffle(s, beam.CreateList(s, elements))
}

func gatherFn(shard int, batchesOf func(int) func(*Batch) bool, emit func(int, Batch)) {
	if all := Join(batchesOf(shard)); len(all.Parcels) > 0 {
		emit(shard, all)
	}
}

// Join returns one batch with the parcels of all that next yields, and their last sequence number.
func Join(next func(*Batch) bool) Batch {
	var all, batch Batch
	for next(&batch) {
		all.Parcels = append(all.Parcels, batch.Parcels...)
		all.Sequence = max(all.Sequence, batch.Sequence)
	}
	return all
}
