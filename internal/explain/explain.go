// Package explain finds the records behind a number, or behind a key, and judges them by the
// pipeline's own decoder, dedup rule and arithmetic.
package explain

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"tallyline/internal/overlap"
	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/transforms/decode"
	"tallyline/transforms/dedup"
)

// Question selects records: those with a key, or those of a tenant in a range.
type Question struct {
	Key    string
	Tenant string // with a key, optional
	Range  calendar.Span
	Meter  int // its index in the config; only without a key
}

// Delivery is one record, and its fate.
type Delivery struct {
	Source, Position string
	// Fault is why the record was rejected. Else it has an event and a verdict.
	Fault     *decode.Fault
	Event     event.Event
	EventType string
	Verdict   dedup.Verdict
	// Replaced says that another delivery restates its day, so that it is corrected in a stream too.
	Replaced bool
	// WhyNot says, for the question's meter, why the event has no reading.
	WhyNot string
	// Record is the record as one line of JSON. Only a question with a key keeps it.
	Record []byte
}

// Answer is what the files hold for a question.
type Answer struct {
	Deliveries []Delivery // in order of arrival
	// OtherTenants are a few of those that have events in the range.
	OtherTenants []string
}

// Ask reads the files twice: for the identities that the question selects, and then for all their
// deliveries. So its memory follows the answer, and not the files.
func Ask(ctx context.Context, c *config.Config, inputs []files.File, q Question) (*Answer, error) {
	type finds struct {
		identities []event.Fingerprint
		tenants    []string
		deliveries []Delivery
	}
	inputs, err := overlap.Resolve(ctx, c, time.Now(), inputs)
	if err != nil {
		return nil, err
	}
	found := make([]finds, parcel.Workers())
	answer := new(Answer)
	err = scan(ctx, c, inputs, func(worker int, d *decode.Decoder, _ *files.Chunk, _ *files.Record, fault *decode.Fault) {
		const keptTenants = 5
		switch f, e := &found[worker], &d.Event; {
		case fault != nil || q.Key == "" && !q.Range.Contains(e.Occurred):
		case q.ofTenant(e) && (q.Key == "" || d.HasKey(q.Key)):
			f.identities = append(f.identities, e.Fingerprint)
		case len(f.tenants) < keptTenants && !slices.Contains(f.tenants, string(e.Tenant)):
			f.tenants = append(f.tenants, string(e.Tenant))
		}
	})
	wanted := map[event.Fingerprint]bool{}
	for _, f := range found {
		answer.OtherTenants = append(answer.OtherTenants, f.tenants...)
		for _, identity := range f.identities {
			wanted[identity] = true
		}
	}
	slices.Sort(answer.OtherTenants)
	answer.OtherTenants = slices.Compact(answer.OtherTenants)
	if err != nil {
		return nil, err
	}
	err = scan(ctx, c, inputs, func(worker int, d *decode.Decoder, chunk *files.Chunk, record *files.Record, fault *decode.Fault) {
		if fault == nil && wanted[d.Event.Fingerprint] || fault != nil && q.mayConcern(&d.Event, record) {
			found[worker].deliveries = append(found[worker].deliveries, q.keep(d, chunk, record, fault))
		}
	})
	for _, f := range found {
		answer.Deliveries = append(answer.Deliveries, f.deliveries...)
	}
	slices.SortStableFunc(answer.Deliveries, func(a, b Delivery) int {
		return cmp.Or(cmp.Compare(a.Event.Arrival, b.Event.Arrival), cmp.Compare(a.Source, b.Source))
	})
	judge(c, answer.Deliveries)
	return answer, err
}

func (q *Question) ofTenant(e *event.Event) bool {
	return q.Tenant == "" || string(e.Tenant) == q.Tenant
}

// mayConcern reports whether nothing that is known of a reject rules it out.
func (q *Question) mayConcern(e *event.Event, record *files.Record) bool {
	if q.Key != "" {
		return bytes.Contains(record.Raw, []byte(q.Key))
	}
	when := cmp.Or(e.Occurred, e.Arrival)
	return (len(e.Tenant) == 0 || q.ofTenant(e)) && (when == 0 || q.Range.Contains(when))
}

func (q *Question) keep(d *decode.Decoder, chunk *files.Chunk, record *files.Record, fault *decode.Fault) Delivery {
	kept := Delivery{Source: files.Label(chunk.Source), Position: record.Position(), Fault: fault}
	event.Packed(d.Event.Append(nil)).Unpack(&kept.Event)
	if fault != nil {
		return kept
	}
	kept.Replaced = d.IsReplaced()
	kept.EventType = d.EventType()
	if q.Key != "" {
		kept.Record = recordOf(d, chunk, record)
	} else if _, has := kept.Reading(q.Meter); !has && kept.Event.Kind != event.Void {
		kept.WhyNot = d.WhyNot(q.Meter)
	}
	return kept
}

// Reading returns what the delivery means to the meter with the given index.
func (d *Delivery) Reading(meter int) (event.Reading, bool) {
	for reading := range d.Event.EachReading {
		if reading.Meter == meter {
			return reading, true
		}
	}
	return event.Reading{}, false
}

func scan(ctx context.Context, c *config.Config, inputs []files.File, visit func(int, *decode.Decoder, *files.Chunk, *files.Record, *decode.Fault)) error {
	return parcel.Share(inputs, func(worker int, input files.File) error {
		d := decode.NewDecoder(c, time.Now())
		var ordinals decode.Ordinals
		return files.Head(input.Path, d.Hints(), func(_ string, chunk *files.Chunk) (bool, error) {
			chunk.Overlap = input.Overlap
			return true, cmp.Or(ctx.Err(), d.Each(chunk, &ordinals, func(record *files.Record, fault *decode.Fault) error {
				visit(worker, d, chunk, record, fault)
				return nil
			}))
		})
	})
}

func judge(c *config.Config, deliveries []Delivery) {
	byIdentity := map[event.Fingerprint][]event.Event{}
	rule := dedup.NewRule(c)
	for i, d := range deliveries {
		d.Event.File = uint32(i) // by which to find it again
		if d.Replaced {
			deliveries[i].Verdict = dedup.Verdict{Final: dedup.Corrected, Fast: dedup.Corrected}
		} else if d.Fault == nil {
			byIdentity[d.Event.Fingerprint] = append(byIdentity[d.Event.Fingerprint], d.Event)
		}
	}
	for _, events := range byIdentity {
		for i, verdict := range rule.Judge(events) {
			deliveries[events[i].File].Verdict = verdict
		}
	}
}
