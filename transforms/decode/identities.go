package decode

import (
	"encoding/base64"
	"encoding/binary"

	"tallyline/schemas/calendar"
	"tallyline/schemas/event"
	"tallyline/schemas/tables"
)

// identityBlockBytes keeps a row, and so an element, small.
const identityBlockBytes = 24 << 10

// identityNotes gathers half of each fingerprint of a file, by day, so that a later run can tell
// whether it needs the file.
type identityNotes struct {
	calendar calendar.Calendar
	row      tables.Identities // what all rows have
	send     func(tables.Batch)

	blocks map[calendar.Day]*identityBlock
	last   *identityBlock
	text   []byte
}

type identityBlock struct {
	day               calendar.Day // zero for corrections, which matter to any day
	occurred, arrived calendar.Span
	halves            []byte
}

func (n *identityNotes) add(e *event.Event) {
	b := n.last
	if b == nil || e.Kind != event.Original || !b.occurred.Contains(e.Occurred) {
		var day calendar.Day
		if e.Kind == event.Original {
			day = n.calendar.Day(e.Occurred)
		}
		b = n.blocks[day]
		if b == nil {
			b = &identityBlock{day: day, occurred: n.calendar.Span(day)}
			n.blocks[day] = b
		}
		n.last = b
	}
	if e.Arrival < b.arrived.From || len(b.halves) == 0 {
		b.arrived.From = e.Arrival
	}
	b.arrived.To = max(b.arrived.To, e.Arrival)
	b.halves = binary.LittleEndian.AppendUint64(b.halves, e.Fingerprint.Hi)
	if len(b.halves) >= identityBlockBytes {
		n.send(tables.Batch{Identities: []tables.Identities{n.take(b)}})
	}
}

func (n *identityNotes) take(b *identityBlock) tables.Identities {
	row := n.row
	n.text = base64.StdEncoding.AppendEncode(n.text[:0], b.halves)
	row.OfDay, row.Halves = b.day, string(n.text)
	row.FirstArrival = tables.MicrosOf(b.arrived.From)
	row.LastArrival = tables.MicrosOf(b.arrived.To)
	b.halves = b.halves[:0]
	b.arrived = calendar.Span{}
	return row
}

// begin sends what has gathered, unless the source is still the same.
func (n *identityNotes) begin(source string) {
	if source == n.row.Source {
		return
	}
	var rows tables.Batch
	for _, b := range n.blocks {
		if len(b.halves) > 0 {
			rows.Identities = append(rows.Identities, n.take(b))
		}
	}
	if rows.Len() > 0 {
		n.send(rows)
	}
	n.row.Source, n.last, n.blocks = source, nil, map[calendar.Day]*identityBlock{}
}
