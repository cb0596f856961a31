// Package tally accounts for every record of a run.
package tally

import "iter"

// Counts gives each record read exactly one disposition.
type Counts struct {
	// Read counts the records read. The dispositions below add up to it.
	Read int64 `json:"read"`
	// Counted counts the events that at least one meter took.
	Counted int64 `json:"counted"`
	// Duplicate counts dropped repeats that would have metered the same.
	Duplicate int64 `json:"duplicate"`
	// Conflict counts dropped repeats that would have metered differently.
	Conflict int64 `json:"conflict"`
	// Corrected counts voided or replaced events, corrections that do not count themselves, and rows
	// that a later delivery restates.
	Corrected int64 `json:"corrected"`
	// Unmatched counts events that no meter took: of another type, filtered out, or without a value.
	Unmatched int64 `json:"unmatched"`
	// OutOfRange counts records of windows that the run did not publish, including days that were up
	// to date.
	OutOfRange int64 `json:"out_of_range"`
	// Rejected counts unreadable records, events with an unreadable value that no other meter counted,
	// records set aside and voids that wait.
	Rejected int64 `json:"rejected"`
	// Late counts events that arrived after their window had closed. Only streams have any.
	Late int64 `json:"late"`
	// Missed counts events that were on time but reached a stream after their window had gone.
	Missed int64 `json:"missed"`

	// Skipped counts, by meter, the events that had no value.
	Skipped map[string]int64 `json:"skipped,omitempty"`
	// Unreadable counts, by meter, the events whose value could not be read.
	Unreadable map[string]int64 `json:"unreadable,omitempty"`
}

// Of returns the count of one disposition.
func (c *Counts) Of(d Disposition) *int64 {
	switch d {
	case Counted:
		return &c.Counted
	case Duplicate:
		return &c.Duplicate
	case Conflict:
		return &c.Conflict
	case Corrected:
		return &c.Corrected
	case Unmatched:
		return &c.Unmatched
	case OutOfRange:
		return &c.OutOfRange
	case Late:
		return &c.Late
	case Missed:
		return &c.Missed
	}
	return &c.Rejected
}

// Disposed returns the number of records that have a disposition. It equals Read in a whole run.
func (c *Counts) Disposed() (total int64) {
	for d := range DispositionCount {
		total += *c.Of(d)
	}
	return total
}

// Add adds other to c.
func (c *Counts) Add(other *Counts) {
	c.Read += other.Read
	for d := range DispositionCount {
		*c.Of(d) += *other.Of(d)
	}
	for meter, n := range other.Skipped {
		Increase(&c.Skipped, meter, n)
	}
	for meter, n := range other.Unreadable {
		Increase(&c.Unreadable, meter, n)
	}
}

// Increase adds n to one count of a map that may be nil.
func Increase(counts *map[string]int64, key string, n int64) {
	if *counts == nil {
		*counts = map[string]int64{}
	}
	(*counts)[key] += n
}

// All yields the number read, and then each disposition, under the summary's names.
func (c *Counts) All() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		if !yield("read", c.Read) {
			return
		}
		for d := range DispositionCount {
			if !yield(d.String(), *c.Of(d)) {
				return
			}
		}
	}
}
