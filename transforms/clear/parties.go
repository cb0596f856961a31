package clear

import (
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/parcel"
	"tallyline/schemas/job"
	"tallyline/transforms/clear/ledger"
)

func init() { beam.RegisterType(reflect.TypeFor[*partiesFn]()) }

// Parties clears each party, and writes how its standing differs from before. It takes two
// PCollection<KV<int, parcel.Batch>> by party: what Resolve returns, and what is stored of the
// parties. It returns a third, with an empty batch under the key 0 for each shard that is done.
func Parties(s beam.Scope, j job.Job, terms ledger.PackedTerms, documents, stored beam.PCollection) beam.PCollection {
	s = s.Scope("Parties")
	byParty := parcel.Shuffle(s, beam.Flatten(s, documents, stored))
	return beam.ParDo(s, &partiesFn{step{j, terms}}, byParty)
}

type partiesFn struct{ Step step }

func (fn *partiesFn) ProcessElement(shard int, batch parcel.Batch, emit func(int, parcel.Batch)) error {
	err := fn.Step.withPool(fmt.Sprint("clear-", shard), batch.Sequence, emit, func(pool *workerPool) error {
		return pool.eachGroup(batch, (*worker).clearParty)
	})
	if err != nil {
		return err
	}
	emit(0, parcel.Batch{Sequence: batch.Sequence})
	return nil
}

func (w *worker) clearParty(name string, items []string) {
	party := w.party
	party.Clear(items)
	if w.pool.terms.WritesIndex { // the documents are in order now, which spares later sorting
		w.layer.AddToParty(name, ledger.Stored, party.Documents...)
	}
	w.addDifference(name, &party.Before, &party.After)
	w.report.Census.AddParty(&party.After)
}
