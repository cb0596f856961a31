package ledger

import (
	"fmt"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"tallyline/io/parcel"
	"tallyline/schemas/job"
)

func init() {
	register.DoFn3x1[int, func(*parcel.Batch) bool, func(int, parcel.Batch), error](&resolveFn{})
	register.DoFn3x1[int, func(*parcel.Batch) bool, func(int, parcel.Batch), error](&clearFn{})
	register.Function2x0(endFn)
}

// byShard does not use parcel.Gather: Prism keeps a core spinning while a step with a side input runs.
func byShard(s beam.Scope, batches []beam.PCollection) beam.PCollection {
	return beam.GroupByKey(s, beam.Flatten(s, batches...))
}

// end takes the empty output of a last step, because Prism also spins while a stage without one runs.
func end(s beam.Scope, nothing beam.PCollection) {
	beam.ParDo0(s, endFn, beam.GroupByKey(s, beam.WindowInto(s, window.NewFixedWindows(time.Hour), nothing)))
}

func endFn(int, func(*parcel.Batch) bool) {}

// Resolve takes bounded PCollection<KV<int, parcel.Batch>> of versions by document. It writes those
// that are not stale, and returns a like collection of the documents that take part, by party.
func Resolve(s beam.Scope, j job.Job, terms PackedTerms, versions ...beam.PCollection) beam.PCollection {
	s = s.Scope("Resolve")
	return beam.ParDo(s, &resolveFn{Job: j, Terms: terms}, byShard(s, versions))
}

type resolveFn struct {
	Job   job.Job
	Terms PackedTerms
}

func (fn *resolveFn) ProcessElement(shard int, batches func(*parcel.Batch) bool, emit func(int, parcel.Batch)) error {
	batch := parcel.Join(batches)
	return withCrew(&fn.Job, fn.Terms, fmt.Sprint("resolve-", shard), emit, func(c *crew) error {
		type bench struct {
			*judge
			versions
			key, body []byte
		}
		var benches []*bench
		for range c.hands {
			benches = append(benches, &bench{judge: newJudge(c.terms)})
		}
		return c.eachGroup(batch, func(h *hand, _ string, bodies []string) {
			b := benches[h.index]
			if party, d := b.admit(b.resolve(b.unpack(bodies...), h.rows).Current, &h.report.Census); party != "" {
				b.key, b.body = append(b.key[:0], party...), appendDocument(b.body[:0], &d)
				h.route(b.key, b.body)
			}
		})
	})
}

// Clear takes bounded PCollection<KV<int, parcel.Batch>> of documents and of earlier standings, by
// party. It clears each party, and writes what differs.
func Clear(s beam.Scope, j job.Job, terms PackedTerms, items ...beam.PCollection) {
	s = s.Scope("Clear")
	end(s, beam.ParDo(s, &clearFn{Job: j, Terms: terms}, byShard(s, items)))
}

type clearFn struct {
	Job   job.Job
	Terms PackedTerms
}

func (fn *clearFn) ProcessElement(shard int, batches func(*parcel.Batch) bool, emit func(int, parcel.Batch)) error {
	batch := parcel.Join(batches)
	return withCrew(&fn.Job, fn.Terms, fmt.Sprint("clear-", shard), emit, func(c *crew) error {
		var desks []*desk
		for range c.hands {
			desks = append(desks, &desk{rule: c.terms.newRule()})
		}
		return c.eachGroup(batch, func(h *hand, party string, bodies []string) {
			d, census := desks[h.index], &h.report.Census
			d.unpack(bodies)
			d.clear(&d.after)
			if h.standing(party, &d.before, &d.after); d.after.Empty() {
				return
			}
			if census.Parties++; d.after.Blocked() {
				census.Blocked++
			} else if len(d.after.Bills) == 0 {
				census.WithoutBills++
			}
		})
	})
}
