package dedup

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/tally"
)

// Verdict is what dedup makes of one delivery: Counted if it wins, and else Duplicate, Conflict or
// Corrected. A winner is still subject to the other rules of tally.Disposition.
type Verdict struct {
	Final tally.Disposition
	// Fast is the verdict of a stream that got all deliveries.
	Fast tally.Disposition
	// Forgotten says that it won in the stream only because an earlier delivery was beyond the fast
	// horizon.
	Forgotten bool
}

// sighting is what is remembered of an identity.
type sighting struct {
	arrival  int64  // of its last delivery, won or lost; zero if there was none
	metering uint64 // a hash of how the delivery that won was metered
}

// Rule is the one dedup rule of fast and final numbers. It is not safe for concurrent use, and its
// results are valid until its next call.
type Rule struct {
	calendar                  calendar.Calendar
	fastHorizon, finalHorizon int64
	isTimed                   []bool // by meter, whether the exact time of an event matters; nil if to none

	hashed       []byte
	order        []int
	fastVerdicts []tally.Disposition
	verdicts     []Verdict
	_            parcel.Apart
}

// NewRule returns the rule of a config.
func NewRule(c *config.Config) *Rule {
	r := &Rule{
		calendar:     c.Calendar(),
		fastHorizon:  int64(c.Dedup.FastHorizon),
		finalHorizon: int64(c.Dedup.FinalHorizon),
		// Smaller buffers could share a cache line with those of another core's rule.
		hashed:       make([]byte, 0, 256),
		order:        make([]int, 0, 32),
		fastVerdicts: make([]tally.Disposition, 0, 256),
		verdicts:     make([]Verdict, 0, 128),
	}
	for i := range c.Meters {
		r.isTimed = append(r.isTimed, c.Meters[i].Measure().Timed())
	}
	if !slices.Contains(r.isTimed, true) {
		r.isTimed = nil
	}
	return r
}

// next judges an original, given the last sighting of its identity, which it updates.
func (r *Rule) next(e *event.Event, last *sighting, horizon int64) (verdict tally.Disposition) {
	metering := r.metering(e)
	switch {
	case last.arrival == 0 || e.Arrival-last.arrival > horizon:
		verdict = tally.Counted
		last.metering = metering
	case last.metering == metering:
		verdict = tally.Duplicate
	default:
		verdict = tally.Conflict
	}
	last.arrival = max(last.arrival, e.Arrival)
	return verdict
}

// fast sorts and judges the deliveries of one identity that a stream gets together.
func (r *Rule) fast(deliveries []event.Event, last sighting) ([]tally.Disposition, sighting) {
	slices.SortFunc(deliveries, compareDeliveries)
	r.fastVerdicts = r.fastVerdicts[:0]
	for i := range deliveries {
		verdict := tally.Corrected
		if deliveries[i].Kind == event.Original {
			verdict = r.next(&deliveries[i], &last, r.fastHorizon)
		}
		r.fastVerdicts = append(r.fastVerdicts, verdict)
	}
	return r.fastVerdicts, last
}

// Judge sorts and judges all deliveries of one identity. The latest correction, which comes last,
// stands for them all, at any age.
func (r *Rule) Judge(deliveries []event.Event) []Verdict {
	slices.SortFunc(deliveries, compareDeliveries)
	r.verdicts = r.verdicts[:0]
	r.order = r.order[:0]
	newest := &deliveries[len(deliveries)-1]
	var last sighting
	for i := range deliveries {
		e := &deliveries[i]
		v := Verdict{Final: tally.Corrected, Fast: tally.Corrected}
		if e.Kind == event.Original {
			r.order = append(r.order, i)
		}
		if newest.Kind == event.Original {
			v.Final = r.next(e, &last, r.finalHorizon)
		} else if e == newest && e.Kind == event.Amend {
			v.Final = tally.Counted
		}
		r.verdicts = append(r.verdicts, v)
	}

	// A stream takes the originals in the order in which Pub/Sub delivered them, which its archive keeps.
	slices.SortStableFunc(r.order, func(a, b int) int {
		return cmp.Compare(deliveries[a].Turn, deliveries[b].Turn)
	})
	last = sighting{}
	for _, i := range r.order {
		v := &r.verdicts[i]
		known := last.arrival != 0
		v.Fast = r.next(&deliveries[i], &last, r.fastHorizon)
		v.Forgotten = known && v.Fast == tally.Counted
	}
	return r.verdicts
}

// compareDeliveries puts originals before corrections, and each in order of arrival. Ties break on
// content, and never on the order of files.
func compareDeliveries(a, b event.Event) int {
	return cmp.Or(
		cmp.Compare(min(a.Kind, event.Amend), min(b.Kind, event.Amend)),
		cmp.Compare(a.Arrival, b.Arrival),
		cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Occurred, b.Occurred),
		cmp.Compare(a.Content, b.Content),
		bytes.Compare(a.Readings, b.Readings),
		bytes.Compare(a.Details, b.Details),
		cmp.Compare(a.Turn, b.Turn),
		bytes.Compare(a.Trailer, b.Trailer),
	)
}

// metering hashes all that an event adds to the numbers.
func (r *Rule) metering(e *event.Event) uint64 {
	when := r.calendar.WindowStart(e.Occurred)
	if len(e.Readings) == 0 {
		when = 0
	}
	if r.isTimed != nil {
		for reading := range e.EachReading {
			if r.isTimed[reading.Meter] {
				when = e.Occurred
			}
		}
	}
	r.hashed = append(binary.LittleEndian.AppendUint64(r.hashed[:0], uint64(when)), e.Readings...)
	return xxh3.Hash(r.hashed)
}
