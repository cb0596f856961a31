package decode

import (
	"slices"

	"tallyline/io/files"
)

// A CSV cell such as 1,5 is 1.5 to a meter that reads it as a number. To all else it stays what the
// file says, so that one meter cannot change another's groups or filters.

type respelling struct{ was, number []byte }

// keepSpellings puts back the cells that the file reader has respelled as numbers.
func (d *Decoder) keepSpellings(record *files.Record) {
	for _, cell := range record.Respelled {
		if slot := d.columns[cell.Column].slot; slot != unread && d.values[slot].text != nil {
			d.respelled = append(d.respelled, respelling{was: cell.Was, number: d.values[slot].text})
			d.values[slot].text = cell.Was
		}
	}
}

// textFor is textOf, as a meter sees it.
func (d *Decoder) textFor(m *meterPlan, slot int) []byte {
	text := d.textOf(slot)
	for _, cell := range d.respelled {
		// By address, since a mapping may have put the cell in a second slot.
		if len(text) > 0 && &text[0] == &cell.was[0] && slices.Contains(m.numbers, slot) {
			return cell.number
		}
	}
	return text
}
