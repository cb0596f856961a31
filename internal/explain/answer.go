package explain

import (
	"slices"
	"strings"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/measure"
	"tallyline/schemas/tally"
	"tallyline/schemas/wire"
	"tallyline/transforms/decode"
	"tallyline/transforms/dedup"
)

// Answer is what the files hold for a question.
type Answer struct {
	Deliveries []Delivery // in order of arrival
	// Counts has their dispositions, and leaves Read at zero.
	Counts tally.Counts
	// Totals has the meter's value by unit. A question with a key has none.
	Totals map[string]*measure.Total
	// OtherTenants are a few of those that have events in the range.
	OtherTenants []string
}

// Delivery is one record, and what became of it.
type Delivery struct {
	Source, Position string
	// Event has only the tenant and the times, where known, if the record could not be read.
	Event     event.Event
	EventType string
	// Disposition is that in final numbers. For a question about a meter, no other meter plays a part.
	Disposition tally.Disposition
	// InStream says what dedup and lateness made of the record in a stream that got it.
	InStream string
	// Value is what it adds to the question's meter, if anything.
	Value string
	Note  string

	fault    *decode.Fault // why it could not be read; else it has a verdict
	verdict  dedup.Verdict
	replaced bool   // a later delivery restates its day, so it is corrected in a stream too
	whyNot   string // why it has no reading for the question's meter
	record   []byte // as one line of JSON; only for a question with a key
}

// wins reports whether the delivery stands against all others of its identity.
func (d *Delivery) wins() bool { return d.verdict.Final == tally.Counted }

// judge gives each readable delivery dedup's verdict.
func judge(c *config.Config, evidence Evidence, deliveries []Delivery) {
	byIdentity := map[event.Fingerprint][]event.Event{}
	for i := range deliveries {
		d := &deliveries[i]
		if d.replaced {
			d.verdict = dedup.Verdict{Final: tally.Corrected, Fast: tally.Corrected}
		} else if d.fault == nil {
			e := d.Event
			e.File = uint32(i) // by which to find it again, once the rule has sorted the events
			byIdentity[e.Fingerprint] = append(byIdentity[e.Fingerprint], e)
		}
	}
	rule := dedup.NewRule(c)
	for _, events := range byIdentity {
		onlyVoids := dedup.OnlyVoids(events)
		for i, verdict := range rule.Judge(events) {
			d := &deliveries[events[i].File]
			d.verdict = verdict
			if onlyVoids && evidence.waits(&d.Event) {
				d.verdict.Final = tally.Rejected
			}
		}
	}
}

// answer gives judged deliveries their dispositions, and adds up those that count.
func (s *search) answer(deliveries []Delivery) *Answer {
	a := &Answer{Totals: map[string]*measure.Total{}}
	for _, d := range deliveries {
		s.dispose(&d)
		if d.Disposition == tally.OutOfRange && d.Event.Kind == event.Original && !d.wins() {
			continue // it has no bearing on the range
		}
		if d.Disposition == tally.Counted && s.Key == "" {
			m := &s.config.Meters[s.meter]
			reading := s.readings(&d)[0]
			d.Value = spellValue(m, reading)
			a.add(m, reading, d.Event.Occurred)
		}
		*a.Counts.Of(d.Disposition)++
		a.Deliveries = append(a.Deliveries, d)
	}
	return a
}

func (a *Answer) add(m *config.Meter, reading event.Reading, occurred int64) {
	unit, _ := wire.CutBytes(reading.Group)
	if a.Totals[string(unit)] == nil {
		a.Totals[string(unit)] = m.Measure().NewTotal()
	}
	a.Totals[string(unit)].Add(reading.Value, occurred)
}

// dispose applies the rules of tally.Disposition to a delivery.
func (s *search) dispose(d *Delivery) {
	if d.fault != nil {
		d.Disposition = tally.Rejected
		d.InStream = tally.Rejected.String()
		d.Note = d.fault.String()
		return
	}
	inRange := s.Range
	if s.Key != "" {
		inRange = calendar.Always
	}
	d.Disposition = tally.Final(&d.Event, d.verdict.Final, inRange)
	if d.Disposition == tally.Counted {
		d.Disposition = tally.Unmatched
		for _, reading := range s.readings(d) {
			d.Disposition = d.Disposition.With(reading.Outcome)
		}
	}
	d.InStream = inStream(d, s.config.Calendar())
	d.Note = s.note(d)
}

func inStream(d *Delivery, days calendar.Calendar) string {
	closes := days.Closes(days.WindowStart(d.Event.Occurred))
	disposition := tally.Fast(&d.Event, d.verdict.Fast, calendar.Always, closes)
	switch {
	case d.Event.Kind != event.Original:
		return "not applied"
	case disposition == tally.Counted: // which the meters have yet to weigh
		return "on time"
	}
	return disposition.String()
}

var kindNotes = [...]string{event.Amend: "an amend", event.Void: "a void"}

func (s *search) note(d *Delivery) string {
	notes := []string{kindNotes[d.Event.Kind], d.whyNot}
	if d.verdict.Final == tally.Rejected {
		notes = append(notes, tally.WaitingReason)
	}
	if d.replaced {
		notes = append(notes, "a later delivery restates its day")
	}
	for _, reading := range s.readings(d) {
		notes = append(notes, describeReading(s.config, reading))
	}
	notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	return strings.Join(notes, "; ")
}
