package ledger

import (
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/document"
	"tallyline/schemas/wire"
	"tallyline/transforms/clear/fifo"
)

// ItemKind is the first byte of an item that is sent to a party. The index stores these numbers.
type ItemKind byte

// The kinds of item that hold documents.
const (
	// Resolved is a document as the run has found it.
	Resolved ItemKind = iota
	// Stored is documents from the index.
	Stored
	// Retracted is a Stored document that a later layer of the index has taken back.
	Retracted
	// Replaced is a Stored document of which this tick has a version.
	Replaced

	// touchedItem marks the party of a tick, and holds the day as of which it stands.
	touchedItem
	// The others are parts of the party's standing before the run, from the warehouse.
	allocationItem
	billItem
	accountItem
)

// AppendDocuments packs an item that holds documents.
func AppendDocuments(dst []byte, kind ItemKind, documents ...*fifo.Document) []byte {
	dst = append(dst, byte(kind))
	dst = wire.AppendUint(dst, uint64(len(documents)))
	for _, d := range documents {
		dst = wire.AppendBytes(dst, d.Currency)
		dst = wire.AppendBytes(dst, d.ID)
		dst = document.AppendDecimal(dst, d.Amount)
		dst = d.TaxRate.Append(dst)
		dst = wire.AppendUint(dst, uint64(d.Date))
		dst = append(dst, byte(d.Kind))
		dst = document.AppendFlag(dst, d.Held)
	}
	return dst
}

func unpackDocuments(dst []fifo.Document, b *document.Block) []fifo.Document {
	n := int(b.Uint())
	dst = slices.Grow(dst, n+n/8) // with room for the small items that follow a large one
	for range n {
		dst = append(dst, fifo.Document{
			Currency: b.Text(),
			ID:       b.Text(),
			Amount:   b.Decimal(),
			TaxRate:  b.Optional(),
			Date:     calendar.Day(b.Uint()),
			Kind:     document.Kind(b.Uint()),
			Held:     b.Flag(),
		})
	}
	return dst
}

// AppendTouched packs the item that marks the party of a tick, which stands as of a day.
func AppendTouched(dst []byte, standsAsOf calendar.Day) []byte {
	return wire.AppendUint(append(dst, byte(touchedItem)), uint64(standsAsOf))
}
