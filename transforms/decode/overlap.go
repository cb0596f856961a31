package decode

import (
	"tallyline/schemas/event"
	"tallyline/schemas/tally"
)

// IsFileRow reports whether input.overlap applies to the last record: an original in a plain file,
// whose identity is its row.
func (d *Decoder) IsFileRow() bool {
	return d.identity == byRow && d.message == nil && d.Event.Kind == event.Original
}

// IsReplaced reports whether another delivery restates the day of the last record.
func (d *Decoder) IsReplaced() bool {
	return d.overlap != nil && d.IsFileRow() && d.overlap.IsReplaced(d.calendar.Day(d.Event.Occurred))
}

// countReplaced disposes of the last record. It goes no further, so its day does not depend on its
// file, but a replay answers for its window.
func (d *Decoder) countReplaced(report *tally.Report) {
	report.Day(d.calendar.Day(d.Event.Occurred)).Counts.Corrected++
	report.Windows[d.calendar.WindowStart(d.Event.Occurred)] = true
}
