package decode

import (
	"time"

	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/tally"
)

// NewValueBlindDecoder returns a decoder whose row identities leave out the numbers that meters
// read as values. Two rows that differ only in those then have one fingerprint.
func NewValueBlindDecoder(c *config.Config, now time.Time) *Decoder {
	d := NewDecoder(c, now)
	for _, input := range d.inputs {
		input.plan.leaveValuesUnhashed()
	}
	return d
}

func (p *plan) leaveValuesUnhashed() {
	values := map[int]bool{}
	for m := range p.meters {
		if m.numeric {
			values[m.value] = true
			p.unhashed[m.value] = true
		}
	}
	// A meter of $.quantity reads whichever property is mapped to that field.
	for _, m := range p.mappings() {
		for _, field := range m.metered {
			if values[m.native[field]] {
				p.unhashed[m.mapped[field]] = true
			}
		}
	}
}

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
