package ledger

import (
	"tallyline/schemas/calendar"
	"tallyline/schemas/document"
	"tallyline/schemas/wire"
	"tallyline/transforms/clearing"
)

// The kinds of item that are routed to a party: its documents, and its standing before the run.
const (
	documentItem = iota
	allocationItem
	billItem
	accountItem
)

func beginItem(dst []byte, kind byte, currency string) []byte {
	return wire.AppendBytes(append(dst, kind), currency)
}

func appendDocument(dst []byte, d *clearing.Document) []byte {
	dst = d.TaxRate.Append(d.Amount.AppendBytes(wire.AppendBytes(beginItem(dst, documentItem, d.Currency), d.ID)))
	return document.AppendFlag(append(wire.AppendUint(dst, uint64(d.Date)), byte(d.Kind)), d.Held)
}

func appendAllocation(dst []byte, a *clearing.Allocation) []byte {
	dst = wire.AppendBytes(wire.AppendBytes(beginItem(dst, allocationItem, a.Currency), a.BillID), a.CreditID)
	return a.TaxDifference.AppendBytes(a.Amount.AppendBytes(append(dst, byte(a.CreditKind))))
}

func appendBill(dst []byte, b *clearing.Bill) []byte {
	dst = b.Open.AppendBytes(b.Amount.AppendBytes(wire.AppendBytes(beginItem(dst, billItem, b.Currency), b.ID)))
	return document.AppendFlag(wire.AppendUint(dst, uint64(b.Date)), b.Held)
}

func appendAccount(dst []byte, a *clearing.Account) []byte {
	dst = a.Credit.Append(a.Open.Append(beginItem(dst, accountItem, a.Currency)))
	return document.AppendFlag(wire.AppendUint(dst, uint64(a.OldestOpen)), a.Blocked)
}

// desk clears one party at a time, reusing its memory.
type desk struct {
	rule          *clearing.Rule
	documents     []clearing.Document
	order         []*clearing.Document
	before, after clearing.Standing
}

func (d *desk) unpack(bodies []string) {
	d.documents = d.documents[:0]
	s := &d.before
	s.Reset()
	for _, body := range bodies {
		b := document.Block(body)
		switch kind, currency := b.Uint(), b.Text(); kind {
		case documentItem:
			d.documents = append(d.documents, clearing.Document{
				Currency: currency, ID: b.Text(), Amount: b.Decimal(), TaxRate: b.Optional(), Date: calendar.Day(b.Uint()), Kind: document.Kind(b.Uint()), Held: b.Flag(),
			})
		case allocationItem:
			s.Allocations = append(s.Allocations, clearing.Allocation{
				Currency: currency, BillID: b.Text(), CreditID: b.Text(), CreditKind: document.Kind(b.Uint()), Amount: b.Decimal(), TaxDifference: b.Decimal(),
			})
		case billItem:
			s.Bills = append(s.Bills, clearing.Bill{
				Currency: currency, ID: b.Text(), Amount: b.Decimal(), Open: b.Decimal(), Date: calendar.Day(b.Uint()), Held: b.Flag(),
			})
		case accountItem:
			s.Accounts = append(s.Accounts, clearing.Account{
				Currency: currency, Open: b.Optional(), Credit: b.Optional(), OldestOpen: calendar.Day(b.Uint()), Blocked: b.Flag(),
			})
		}
	}
}

// clear replaces s with the standing of the desk's documents.
func (d *desk) clear(s *clearing.Standing) {
	d.order = d.order[:0]
	for i := range d.documents {
		d.order = append(d.order, &d.documents[i])
	}
	d.rule.Clear(d.order, s)
}
