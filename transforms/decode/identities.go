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

// identityNotes writes the rows of identity_blocks: half of each fingerprint of a file, by day. By
// those, package index tells a later run whether it needs the file.
type identityNotes struct {
	calendar calendar.Calendar
	row      tables.Identities // the run and the source, which all rows have
	send     func(tables.Batch)

	blocks map[calendar.Day]*identityBlock
	last   *identityBlock // that of the last event, which is mostly that of the next too
	text   []byte         // a buffer
}

// identityBlock is what has gathered for one day's next row.
type identityBlock struct {
	day          calendar.Day  // zero for corrections, which matter to any day
	occurred     calendar.Span // the instants of that day
	firstArrival int64
	lastArrival  int64
	halves       []byte
}

func (n *identityNotes) add(e *event.Event) {
	if n.last == nil || e.Kind != event.Original || !n.last.occurred.Contains(e.Occurred) {
		n.last = n.blockOf(e)
	}
	b := n.last
	if e.Arrival < b.firstArrival || len(b.halves) == 0 {
		b.firstArrival = e.Arrival
	}
	b.lastArrival = max(b.lastArrival, e.Arrival)
	b.halves = binary.LittleEndian.AppendUint64(b.halves, e.Fingerprint.Hi)
	if len(b.halves) >= identityBlockBytes {
		n.send(tables.Batch{Identities: []tables.Identities{n.take(b)}})
	}
}

func (n *identityNotes) blockOf(e *event.Event) *identityBlock {
	var day calendar.Day
	if e.Kind == event.Original {
		day = n.calendar.Day(e.Occurred)
	}
	b := n.blocks[day]
	if b == nil {
		b = &identityBlock{day: day, occurred: n.calendar.Span(day)}
		n.blocks[day] = b
	}
	return b
}

// take empties a block into a row.
func (n *identityNotes) take(b *identityBlock) tables.Identities {
	n.text = base64.StdEncoding.AppendEncode(n.text[:0], b.halves)
	row := n.row
	row.OfDay = b.day
	row.Halves = string(n.text)
	row.FirstArrival = tables.MicrosOf(b.firstArrival)
	row.LastArrival = tables.MicrosOf(b.lastArrival)
	b.halves, b.lastArrival = b.halves[:0], 0
	return row
}

// begin turns to another file, and sends what has gathered of the last.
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
	n.row.Source = source
	n.last = nil
	n.blocks = map[calendar.Day]*identityBlock{}
}
