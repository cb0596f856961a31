package tally

import (
	"tallyline/schemas/calendar"
	"tallyline/schemas/event"
)

// Disposition is what became of a record. This file has the rules, which the pipeline and explain
// both call. They apply in this order, until one gives anything but Counted:
//
//  1. A record that the decoder cannot read is Rejected.
//  2. Final or Fast weighs the range of the run, dedup's verdict and, in a stream, lateness.
//  3. With weighs what the meters read from the event.
//
// A void that matches no event is Rejected until it does. See dedup.OnlyVoids.
type Disposition byte

// The dispositions, in the order of a summary.
const (
	Counted    Disposition = iota // by at least one meter
	Duplicate                     // lost to an earlier delivery that meters the same
	Conflict                      // lost to an earlier delivery that meters differently
	Corrected                     // voided or replaced, or a correction that does not itself count
	Unmatched                     // taken by no meter
	OutOfRange                    // of a window that the run does not compute
	Late                          // in a stream: arrived after its window had closed
	Missed                        // in a stream: arrived on time, but was delivered after that
	Rejected                      // unreadable, or waiting for another record

	// DispositionCount is the number of dispositions.
	DispositionCount
)

var dispositionNames = [DispositionCount]string{
	Counted:    "counted",
	Duplicate:  "duplicate",
	Conflict:   "conflict",
	Corrected:  "corrected",
	Unmatched:  "unmatched",
	OutOfRange: "out_of_range",
	Late:       "late",
	Missed:     "missed",
	Rejected:   "rejected",
}

func (d Disposition) String() string { return dispositionNames[d] }

// Final returns an event's disposition in final numbers, before its readings are weighed. The
// verdict is what dedup made of it. A void is never out of range, since it need not have a date.
func Final(e *event.Event, verdict Disposition, inRange calendar.Span) Disposition {
	if e.Kind != event.Void && !inRange.Contains(e.Occurred) {
		return OutOfRange
	}
	return verdict
}

// Fast is Final for a stream, in which the event's window closes at the given arrival time.
// Dedup comes before lateness, so a late retry is a duplicate.
func Fast(e *event.Event, verdict Disposition, inRange calendar.Span, closes int64) Disposition {
	switch {
	case e.Kind != event.Original:
		return Corrected // corrections change final numbers only
	case !inRange.Contains(e.Occurred):
		return OutOfRange
	case verdict != Counted:
		return verdict
	}
	return Lateness(e, closes)
}

// Lateness returns Late or Missed for an event that a stream cannot put in its window, and else
// Counted.
func Lateness(e *event.Event, closes int64) Disposition {
	switch {
	case e.Arrival >= closes:
		return Late
	case e.Missed:
		return Missed
	}
	return Counted
}

// With returns an event's disposition after one more of its readings. Begin with Unmatched. One
// meter that counts the event is enough, whatever the others could not read.
func (d Disposition) With(outcome event.Outcome) Disposition {
	switch {
	case outcome == event.Measured:
		return Counted
	case outcome == event.Unreadable && d != Counted:
		return Rejected
	}
	return d
}
