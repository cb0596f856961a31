package files

import (
	"slices"

	"tallyline/schemas/calendar"
)

// Overlap is what input.overlap makes of one file among the others of a run. Without one, a file's
// rows merge with equal rows of other files.
type Overlap struct {
	// Content is the file's digest when that was decided.
	Content string
	// Twin is the number of files before it with the same content and yet facts of their own.
	Twin int
	// Replaced is the days, in order, that another delivery restates.
	Replaced []calendar.Day
	// Latest is when the last of its rows occurred, in Unix nanoseconds, if it is part of a delivery.
	Latest int64
}

// IsReplaced reports whether another delivery restates a day of the file.
func (o *Overlap) IsReplaced(day calendar.Day) bool {
	_, found := slices.BinarySearch(o.Replaced, day)
	return found
}

// Reach returns Latest, or zero for a file that has no Overlap.
func (o *Overlap) Reach() int64 {
	if o == nil {
		return 0
	}
	return o.Latest
}
