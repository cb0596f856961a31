package decode

import (
	"cmp"
	"strings"
	"time"

	"tallyline/schemas/event"
)

// clockSkew is how far after its arrival, or the present, a time may lie.
const clockSkew = int64(24 * time.Hour)

// readTimes reads the record's kind, when it occurred and when it arrived. The arrival is the
// publish time, else recorded_at, else occurred_at.
func (d *Decoder) readTimes() (fault *Fault) {
	e := &d.Event
	if recorded := d.field(event.RecordedAt); recorded != nil {
		d.recorded, fault = d.readTime(event.RecordedAt.String(), recorded)
		if e.Arrival == 0 {
			e.Arrival = d.recorded
			if fault != nil {
				return fault
			}
		}
	}
	if correction := d.field(event.Correction); correction != nil {
		return d.readCorrection(string(correction), d.field(event.CorrectedAt), d.field(event.OccurredAt))
	}
	return d.readOccurred(event.OccurredAt.String(), d.field(event.OccurredAt))
}

func (d *Decoder) readOccurred(subject string, text []byte) (fault *Fault) {
	e := &d.Event
	e.Occurred, fault = d.readTime(subject, text)
	if fault != nil {
		return fault
	}
	if e.Arrival == 0 {
		e.Arrival = e.Occurred
	}
	if e.Occurred > e.Arrival+clockSkew {
		return valueFault(subject, text, "is more than 24 hours after the record's arrival")
	}
	return nil
}

// readCorrection orders a correction by its corrected_at, in place of its arrival. An amend often
// keeps the recorded_at of its original, which says nothing about the new occurred_at.
func (d *Decoder) readCorrection(kind string, made, occurred []byte) *Fault {
	e := &d.Event
	correctedAt, fault := d.readTime(event.CorrectedAt.String(), made)
	switch {
	case !strings.EqualFold(kind, "void") && !strings.EqualFold(kind, "amend"):
		return &Fault{Subject: event.Correction.String(), Value: kind, Cause: "is neither void nor amend"}
	case fault != nil:
		return fault
	case strings.EqualFold(kind, "void"):
		// Its occurred_at, if it has one, says which day to compute again.
		at, _ := d.readTime(event.OccurredAt.String(), occurred)
		e.Kind = event.Void
		e.Occurred = cmp.Or(at, correctedAt)
	default:
		e.Kind = event.Amend
		e.Occurred, fault = d.readTime(event.OccurredAt.String(), occurred)
		if fault != nil {
			return fault
		}
	}
	e.Arrival = correctedAt
	return nil
}

func (d *Decoder) readTime(subject string, text []byte) (int64, *Fault) {
	if text == nil {
		return 0, d.missing(subject)
	}
	if fault := d.refuseRounded(subject, text); fault != nil {
		return 0, fault
	}
	nanos, err := d.times.Parse(text)
	switch {
	case err != nil:
		return 0, valueFault(subject, text, err.Error())
	case nanos > d.now+clockSkew:
		return 0, valueFault(subject, text, "is more than 24 hours in the future")
	}
	return nanos, nil
}
