package ledger

import (
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/document"
	"tallyline/transforms/clear/fifo"
)

// Party clears one party at a time, and reuses its memory for the next.
type Party struct {
	// Documents are the party's current ones, in the order in which they clear.
	Documents []*fifo.Document
	// Before is the party's standing before the run, and After what it is now.
	Before, After fifo.Standing

	terms *Terms
	rules map[calendar.Day]*fifo.Rule

	unpacked [Replaced + 1][]fifo.Document // by the kind of their items
	// standsAsOf is the day as of which the stored documents were cleared.
	standsAsOf calendar.Day
	// inTick says that only the documents that changed are Resolved. Otherwise all are.
	inTick bool
}

// NewParty returns one that clears by some terms.
func NewParty(terms *Terms) *Party {
	return &Party{terms: terms, rules: map[calendar.Day]*fifo.Rule{}}
}

// Clear takes all items of a party, and sets Documents, Before and After. The standing before is
// either among the items, or is what the Stored documents come to.
func (p *Party) Clear(items []string) {
	p.unpack(items)
	p.add(Stored)
	if len(p.Documents) > 0 {
		p.remove(Retracted)
		p.rule(p.standsAsOf).Clear(p.Documents, &p.Before)
	}
	p.remove(Replaced)
	if !p.inTick {
		p.Documents = p.Documents[:0]
	}
	p.add(Resolved)
	p.rule(p.terms.AsOf).Clear(p.Documents, &p.After)
}

func (p *Party) unpack(items []string) {
	for kind := range p.unpacked {
		p.unpacked[kind] = p.unpacked[kind][:0]
	}
	p.standsAsOf = p.terms.Cleared
	p.inTick = false
	p.Documents = p.Documents[:0]
	p.Before.Reset()

	for _, item := range items {
		b := document.Block(item)
		switch kind := ItemKind(b.Uint()); kind {
		case Resolved, Stored, Retracted, Replaced:
			p.unpacked[kind] = unpackDocuments(p.unpacked[kind], &b)
		case touchedItem:
			p.standsAsOf = calendar.Day(b.Uint())
			p.inTick = true
		case allocationItem:
			p.Before.Allocations = append(p.Before.Allocations, unpackAllocation(&b))
		case billItem:
			p.Before.Bills = append(p.Before.Bills, unpackBill(&b))
		case accountItem:
			p.Before.Accounts = append(p.Before.Accounts, unpackAccount(&b))
		}
	}
}

// add adds the documents of a kind of item.
func (p *Party) add(kind ItemKind) {
	p.Documents = slices.Grow(p.Documents, len(p.unpacked[kind]))
	for i := range p.unpacked[kind] {
		p.Documents = append(p.Documents, &p.unpacked[kind][i])
	}
}

// remove removes one equal document for each of a kind of item.
func (p *Party) remove(kind ItemKind) {
	if len(p.unpacked[kind]) == 0 {
		return
	}
	gone := map[fifo.Document]int{}
	for _, d := range p.unpacked[kind] {
		gone[d]++
	}
	p.Documents = slices.DeleteFunc(p.Documents, func(d *fifo.Document) bool {
		if gone[*d] == 0 {
			return false
		}
		gone[*d]--
		return true
	})
}

func (p *Party) rule(asOf calendar.Day) *fifo.Rule {
	if p.rules[asOf] == nil {
		p.rules[asOf] = p.terms.NewRule(asOf)
	}
	return p.rules[asOf]
}
