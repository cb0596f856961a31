package clear

import (
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/parcel"
	"tallyline/schemas/job"
)

func init() {
	beam.RegisterType(reflect.TypeFor[*resolveFn]())
	beam.RegisterType(reflect.TypeFor[*clearFn]())
}

// Resolve takes a PCollection<KV<int, parcel.Batch>> of versions by document. It writes those that
// are not stale, and returns a like collection of the documents that take part, or will at their date, by party.
func Resolve(s beam.Scope, j job.Job, terms PackedTerms, versions beam.PCollection) beam.PCollection {
	s = s.Scope("Resolve")
	return beam.ParDo(s, &resolveFn{Job: j, Terms: terms}, parcel.Shuffle(s, versions))
}

type resolveFn struct {
	Job   job.Job
	Terms PackedTerms
}

func (fn *resolveFn) ProcessElement(shard int, batch parcel.Batch, emit func(int, parcel.Batch)) error {
	return withCrew(&fn.Job, fn.Terms, fmt.Sprint("resolve-", shard), batch.Sequence, emit, func(c *crew) error {
		return c.eachGroup(batch, func(h *hand, key string, bodies []string) {
			found := h.judge.card(h.judge.resolve(h.versions.unpack(key, bodies...), h.rows), &h.report.Census)
			if found.party != "" {
				h.routeDocument(found.party, resolvedItem, &found.document)
			}
			if c.terms.Indexes {
				h.filer.document(key, &found, h.judge)
			}
		})
	})
}

// Clear takes two PCollection<KV<int, parcel.Batch>> by party, which between them hold its documents and its
// earlier standing. It clears each party and writes what differs. It returns an empty batch for each shard, under one key.
func Clear(s beam.Scope, j job.Job, terms PackedTerms, documents, stored beam.PCollection) beam.PCollection {
	s = s.Scope("Clear")
	return beam.ParDo(s, &clearFn{Job: j, Terms: terms}, parcel.Shuffle(s, beam.Flatten(s, documents, stored)))
}

type clearFn struct {
	Job   job.Job
	Terms PackedTerms
}

func (fn *clearFn) ProcessElement(shard int, batch parcel.Batch, emit func(int, parcel.Batch)) error {
	err := withCrew(&fn.Job, fn.Terms, fmt.Sprint("clear-", shard), batch.Sequence, emit, func(c *crew) error {
		return c.eachGroup(batch, func(h *hand, party string, bodies []string) {
			d, census := &h.desk, &h.report.Census
			d.unpack(bodies)
			d.clear()
			if c.terms.Indexes && len(d.order) > 0 { // in their order, which spares later sorting
				h.body = appendDocuments(h.body[:0], storedItem, d.order...)
				h.filer.add(slotOf(partySlots, party), party, h.body)
			}
			h.standing(party, &d.before, &d.after)
			if d.after.Empty() {
				return
			}
			census.Parties++
			if d.after.Blocked() {
				census.Blocked++
			} else if len(d.after.Bills) == 0 {
				census.WithoutBills++
			}
		})
	})
	if err == nil {
		emit(0, parcel.Batch{Sequence: batch.Sequence})
	}
	return err
}
