package clear

import (
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/document"
	"tallyline/schemas/wire"
	"tallyline/transforms/clear/clearing"
)

// The kinds of item that are routed to a party.
const (
	resolvedItem  = iota // a current document, from Resolve
	storedItem           // documents from the index
	retractedItem        // one of those that the index has since withdrawn
	leavingItem          // one of those of which this tick has a version
	touchedItem          // the day as of which a tick's party stands
	// Its standing before the run, from the warehouse.
	allocationItem
	billItem
	accountItem
)

func (h *hand) beginItem(kind byte, currency string) []byte {
	return wire.AppendBytes(append(h.body[:0], kind), currency)
}

func (h *hand) routeItem(key string, body []byte) {
	h.key, h.body = append(h.key[:0], key...), body
	h.route(h.key, body)
}

func appendDocuments(dst []byte, kind byte, documents ...*clearing.Document) []byte {
	dst = wire.AppendUint(append(dst, kind), uint64(len(documents)))
	for _, d := range documents {
		dst = d.TaxRate.Append(document.AppendDecimal(wire.AppendBytes(wire.AppendBytes(dst, d.Currency), d.ID), d.Amount))
		dst = document.AppendFlag(append(wire.AppendUint(dst, uint64(d.Date)), byte(d.Kind)), d.Held)
	}
	return dst
}

func (h *hand) routeDocument(party string, kind byte, d *clearing.Document) {
	h.routeItem(party, appendDocuments(h.body[:0], kind, d))
}

func (h *hand) routeTouched(party string, stands calendar.Day) {
	h.routeItem(party, wire.AppendUint(append(h.body[:0], touchedItem), uint64(stands)))
}

// routeStanding takes the whole of a party's standing, or a part.
func (h *hand) routeStanding(party string, s *clearing.Standing) {
	for i := range s.Allocations {
		a := &s.Allocations[i]
		body := wire.AppendBytes(wire.AppendBytes(h.beginItem(allocationItem, a.Currency), a.BillID), a.CreditID)
		h.routeItem(party, document.AppendDecimal(document.AppendDecimal(append(body, byte(a.CreditKind)), a.Amount), a.TaxDifference))
	}
	for i := range s.Bills {
		b := &s.Bills[i]
		body := document.AppendDecimal(document.AppendDecimal(wire.AppendBytes(h.beginItem(billItem, b.Currency), b.ID), b.Amount), b.Open)
		h.routeItem(party, document.AppendFlag(wire.AppendUint(body, uint64(b.Date)), b.Held))
	}
	for _, a := range s.Accounts {
		body := a.Credit.Append(a.Open.Append(h.beginItem(accountItem, a.Currency)))
		h.routeItem(party, document.AppendFlag(wire.AppendUint(body, uint64(a.OldestOpen)), a.Blocked))
	}
}

func (d *desk) unpack(bodies []string) {
	d.reset()
	s := &d.before
	for _, body := range bodies {
		b := document.Block(body)
		switch kind := b.Uint(); kind {
		case resolvedItem, storedItem, retractedItem, leavingItem:
			n := int(b.Uint())
			documents := slices.Grow(d.documents[kind], n+n/8) // with room for the items that follow a large one
			for range n {
				documents = append(documents, clearing.Document{
					Currency: b.Text(), ID: b.Text(), Amount: b.Decimal(), TaxRate: b.Optional(), Date: calendar.Day(b.Uint()), Kind: document.Kind(b.Uint()), Held: b.Flag(),
				})
			}
			d.documents[kind] = documents
		case touchedItem:
			d.stands = calendar.Day(b.Uint())
			d.touched = true
		case allocationItem:
			s.Allocations = append(s.Allocations, clearing.Allocation{
				Currency: b.Text(), BillID: b.Text(), CreditID: b.Text(), CreditKind: document.Kind(b.Uint()), Amount: b.Decimal(), TaxDifference: b.Decimal(),
			})
		case billItem:
			s.Bills = append(s.Bills, clearing.Bill{
				Currency: b.Text(), ID: b.Text(), Amount: b.Decimal(), Open: b.Decimal(), Date: calendar.Day(b.Uint()), Held: b.Flag(),
			})
		case accountItem:
			s.Accounts = append(s.Accounts, clearing.Account{
				Currency: b.Text(), Open: b.Optional(), Credit: b.Optional(), OldestOpen: calendar.Day(b.Uint()), Blocked: b.Flag(),
			})
		}
	}
}
