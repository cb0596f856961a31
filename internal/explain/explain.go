// Package explain answers questions about single records: which of them are behind a number, what
// became of one, and how a file's first ones are read. It also writes the correction of one.
//
// It has no rule of its own. It calls the pipeline's decoder, dedup rule, dispositions and arithmetic.
package explain

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"tallyline/internal/overlap"
	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/transforms/decode"
)

// Question selects records: those with a key, or else those behind a tenant's meter in a range.
type Question struct {
	Key    string
	Tenant string // with a key, optional
	Meter  string // its slug; only without a key
	Range  calendar.Span
}

// Ask reads the files twice: for the identities that the question selects, and then for all their
// deliveries. So its memory follows the size of the answer, and not that of the files.
func Ask(ctx context.Context, c *config.Config, evidence Evidence, q Question) (*Answer, error) {
	input, err := run.OpenInput(evidence.Paths, 1)
	if err != nil {
		return nil, err
	}
	inputs, err := overlap.Resolve(ctx, c, time.Now(), input.Files)
	if err != nil {
		return nil, err
	}
	s := &search{Question: q, config: c, inputs: inputs, meter: slices.Index(c.Slugs(), q.Meter)}
	identities, otherTenants, err := s.findIdentities(ctx)
	if err != nil {
		return nil, err
	}
	deliveries, err := s.findDeliveries(ctx, identities)
	if err != nil {
		return nil, err
	}
	judge(c, evidence, deliveries)
	answer := s.answer(deliveries)
	answer.OtherTenants = otherTenants
	return answer, nil
}

// search is a question, and the files in which to look.
type search struct {
	Question
	config *config.Config
	inputs []files.File
	meter  int // its index in the config
}

// scanned is one record, while the decoder still holds it.
type scanned struct {
	decoder *decode.Decoder
	chunk   *files.Chunk
	record  *files.Record
	fault   *decode.Fault
}

// scan decodes all records, from up to parcel.Workers goroutines.
func (s *search) scan(ctx context.Context, visit func(worker int, r scanned)) error {
	return parcel.Share(s.inputs, func(worker int, input files.File) error {
		d := decode.NewDecoder(s.config, time.Now())
		var ordinals decode.Ordinals
		return files.Head(input.Path, d.Hints(), func(_ string, chunk *files.Chunk) (bool, error) {
			if ctx.Err() != nil {
				return false, ctx.Err()
			}
			chunk.Overlap = input.Overlap
			return true, d.Each(chunk, &ordinals, func(record *files.Record, fault *decode.Fault) error {
				visit(worker, scanned{decoder: d, chunk: chunk, record: record, fault: fault})
				return nil
			})
		})
	})
}

// findIdentities returns those that the question selects, and a few of the tenants that it does not.
func (s *search) findIdentities(ctx context.Context) (map[event.Fingerprint]bool, []string, error) {
	const keptTenants = 5
	identities := make([][]event.Fingerprint, parcel.Workers())
	tenants := make([][]string, parcel.Workers())
	err := s.scan(ctx, func(worker int, r scanned) {
		e := &r.decoder.Event
		switch {
		case r.fault != nil:
		case s.Key == "" && !s.Range.Contains(e.Occurred):
		case s.ofTenant(e) && (s.Key == "" || r.decoder.HasKey(s.Key)):
			identities[worker] = append(identities[worker], e.Fingerprint)
		case len(tenants[worker]) < keptTenants && !slices.Contains(tenants[worker], string(e.Tenant)):
			tenants[worker] = append(tenants[worker], string(e.Tenant))
		}
	})
	selected := map[event.Fingerprint]bool{}
	for _, identity := range slices.Concat(identities...) {
		selected[identity] = true
	}
	others := slices.Concat(tenants...)
	slices.Sort(others)
	return selected, slices.Compact(others), err
}

// findDeliveries returns those of the identities and the rejects that may belong, in order of arrival.
func (s *search) findDeliveries(ctx context.Context, identities map[event.Fingerprint]bool) ([]Delivery, error) {
	found := make([][]Delivery, parcel.Workers())
	err := s.scan(ctx, func(worker int, r scanned) {
		e := &r.decoder.Event
		if r.fault == nil && identities[e.Fingerprint] || r.fault != nil && s.mayConcern(e, r.record) {
			found[worker] = append(found[worker], s.keep(r))
		}
	})
	deliveries := slices.Concat(found...)
	slices.SortStableFunc(deliveries, func(a, b Delivery) int {
		return cmp.Or(cmp.Compare(a.Event.Arrival, b.Event.Arrival), cmp.Compare(a.Source, b.Source))
	})
	return deliveries, err
}

func (s *search) ofTenant(e *event.Event) bool {
	return s.Tenant == "" || string(e.Tenant) == s.Tenant
}

// mayConcern reports whether nothing that is known of a reject rules it out.
func (s *search) mayConcern(e *event.Event, record *files.Record) bool {
	if s.Key != "" {
		return bytes.Contains(record.Raw, []byte(s.Key))
	}
	when := cmp.Or(e.Occurred, e.Arrival)
	return (len(e.Tenant) == 0 || s.ofTenant(e)) && (when == 0 || s.Range.Contains(when))
}

// keep copies what the answer needs of a record out of the decoder.
func (s *search) keep(r scanned) Delivery {
	d := Delivery{Source: files.Label(r.chunk.Source), Position: r.record.Position(), fault: r.fault}
	event.Packed(r.decoder.Event.Append(nil)).Unpack(&d.Event)
	if r.fault != nil {
		return d
	}
	d.replaced = r.decoder.IsReplaced()
	d.EventType = r.decoder.EventType()
	if s.Key != "" {
		d.record = recordOf(r.decoder, r.chunk, r.record)
	} else if len(s.readings(&d)) == 0 && d.Event.Kind != event.Void {
		d.whyNot = r.decoder.WhyNot(s.meter)
	}
	return d
}

// readings returns those of a delivery that the question is about.
func (s *search) readings(d *Delivery) []event.Reading {
	var readings []event.Reading
	for reading := range d.Event.EachReading {
		if s.Key != "" || reading.Meter == s.meter {
			readings = append(readings, reading)
		}
	}
	return readings
}
