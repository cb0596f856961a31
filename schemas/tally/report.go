package tally

import (
	"cmp"
	"maps"

	"tallyline/schemas/calendar"
)

// Report is what one piece of work tells the program that launched the job. Reports are data, not
// runner metrics, which count a retried bundle twice.
type Report struct {
	// ID names the piece of work, so that a retry replaces its report.
	ID string

	Undated Counts // records that belong to no day, or to none in range
	Days    map[calendar.Day]*Day
	// Readings is how many times an event was given to a meter, and Stored how many of those the
	// written rows hold.
	Readings, Stored int64
	// Orphans counts corrected identities of which no original was read.
	Orphans int64
	// Of a stream from Pub/Sub: the newest arrival that it has read, and its watermark.
	Newest, Mark int64
	// Overflows counts the rows that have no value, because their sum overflowed.
	Overflows int64
	// LargeRows counts the rows that could make the sum of their day or month overflow.
	LargeRows int64

	Digests     map[uint32]string // of each file, by its index
	Sizes       map[uint32]int64  // of each file's content, before compression
	Corrections []Correction
	Aside       map[uint32]Aside           // by file
	Reasons     map[string]Reason          // for rejects, by cause
	Identities  map[string]map[string]bool // the kinds of identity of each metered event type
	Windows     map[int64]bool             // that a stream's records touch, by start: whether any was on time
	Outputs     []Output
	TypeNotes   []TypeNote
	Comparison  Comparison
}

// Day is what a run found of one billing day.
type Day struct {
	Counts Counts
	Files  map[uint32]bool // that its numbers depend on
}

// TypeNote says that a day had events of a type. With a meter, it says why that meter left out
// some of the day's sampled events.
type TypeNote struct {
	Day                      calendar.Day
	EventType, Meter, Reason string
	Samples                  int64
}

// Reason counts the rejects of one cause, and keeps one of them to show.
type Reason struct {
	// Count is the number of rejects with this cause.
	Count int64 `json:"count"`
	// Example describes one of them.
	Example string `json:"example"`
}

// Output is a file of rows that waits to be published.
type Output struct {
	Table string
	Day   calendar.Day // zero for rows that have none
	Path  string
}

// NewReport returns an empty report.
func NewReport(id string) *Report {
	return &Report{
		ID:         id,
		Days:       map[calendar.Day]*Day{},
		Digests:    map[uint32]string{},
		Sizes:      map[uint32]int64{},
		Aside:      map[uint32]Aside{},
		Reasons:    map[string]Reason{},
		Identities: map[string]map[string]bool{},
		Windows:    map[int64]bool{},
	}
}

// Day returns the report's entry for a day, which it makes if need be.
func (r *Report) Day(day calendar.Day) *Day {
	if r.Days[day] == nil {
		r.Days[day] = &Day{Files: map[uint32]bool{}}
	}
	return r.Days[day]
}

// Reject notes rejects of one cause. Of several examples it keeps the shortest, and then the first
// in the alphabet, so that every run shows the same one.
func (r *Report) Reject(cause string, reason Reason) {
	known, ok := r.Reasons[cause]
	order := cmp.Or(len(known.Example)-len(reason.Example), cmp.Compare(known.Example, reason.Example))
	if ok && order < 0 {
		reason.Example = known.Example
	}
	r.Reasons[cause] = Reason{Count: known.Count + reason.Count, Example: reason.Example}
}

// Identify notes that an event type had a kind of identity.
func (r *Report) Identify(eventType, kind string) {
	if r.Identities[eventType] == nil {
		r.Identities[eventType] = map[string]bool{}
	}
	r.Identities[eventType][kind] = true
}

// Merge adds other to r.
func (r *Report) Merge(other *Report) {
	r.Undated.Add(&other.Undated)
	r.Readings += other.Readings
	r.Stored += other.Stored
	r.Orphans += other.Orphans
	r.Overflows += other.Overflows
	r.LargeRows += other.LargeRows
	r.TypeNotes = append(r.TypeNotes, other.TypeNotes...)
	r.Comparison.Add(&other.Comparison)
	r.Outputs = append(r.Outputs, other.Outputs...)
	maps.Copy(r.Digests, other.Digests)
	maps.Copy(r.Sizes, other.Sizes)
	r.Corrections = append(r.Corrections, other.Corrections...)
	for file, aside := range other.Aside {
		r.Aside[file] = r.Aside[file].Plus(aside)
	}
	r.Newest = max(r.Newest, other.Newest)
	r.Mark = max(r.Mark, other.Mark)
	for start, onTime := range other.Windows {
		r.Windows[start] = r.Windows[start] || onTime
	}
	for day, found := range other.Days {
		r.Day(day).Counts.Add(&found.Counts)
		maps.Copy(r.Day(day).Files, found.Files)
	}
	for cause, reason := range other.Reasons {
		r.Reject(cause, reason)
	}
	for eventType, kinds := range other.Identities {
		for kind := range kinds {
			r.Identify(eventType, kind)
		}
	}
}

// Total adds up the counts. Records of the days that are not kept are out of range.
func (r *Report) Total(keep func(calendar.Day) bool) Counts {
	var total Counts
	total.Add(&r.Undated)
	for day, found := range r.Days {
		if keep(day) {
			total.Add(&found.Counts)
		} else {
			total.OutOfRange += found.Counts.Disposed()
		}
	}
	return total
}
