package clear

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/parcel"
	"tallyline/schemas/job"
	"tallyline/transforms/clear/diskindex"
	"tallyline/transforms/clear/ledger"
)

func init() { beam.RegisterType(reflect.TypeFor[*readIndexFn]()) }

// ReadIndex reads all that an index has saved. It returns two PCollection<KV<int, parcel.Batch>>:
// versions by document, and documents by party.
func ReadIndex(
	s beam.Scope, j job.Job, terms ledger.PackedTerms, index *diskindex.Index,
) (versions, parties beam.PCollection) {
	s = s.Scope("ReadIndex")
	read := func(section diskindex.Section) beam.PCollection {
		fn := &readIndexFn{Step: step{j, terms}, Dir: index.Dir, Through: index.Through, Section: section}
		return beam.ParDo(s, fn, parcel.Spread(s, parcel.Numbers(j.Shards)))
	}
	return read(diskindex.Versions), read(diskindex.Parties)
}

type readIndexFn struct {
	Step    step
	Dir     string
	Through diskindex.Point
	Section diskindex.Section
}

// ProcessElement reads one shard's share of the section's slots.
func (fn *readIndexFn) ProcessElement(shard int, emit func(int, parcel.Batch)) error {
	return fn.Step.withPool(fmt.Sprint("index-", fn.Section, "-", shard), 0, emit, func(pool *workerPool) error {
		index, err := diskindex.Reopen(fn.Dir, pool.terms, fn.Through)
		if err != nil {
			return err
		}
		defer index.Close()
		var slots []int
		for slot := shard; slot < diskindex.SectionSlots; slot += pool.job.Shards {
			slots = append(slots, slot)
		}
		return parcel.Share(slots, func(n, slot int) error {
			w := pool.workers[n]
			return cmp.Or(index.Scan(fn.Section, slot, &w.data, w.route), w.err)
		})
	})
}
