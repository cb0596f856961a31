package ledger

import (
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/document"
	"tallyline/transforms/clearing"
	"tallyline/transforms/keyed"
)

// book holds all documents in memory, so that a change costs no more than clearing its parties.
// The warehouse's standings are always what its documents come to, so it need not hold those.
type book struct {
	*judge
	documents keyed.Table[string] // the kept versions of each, packed
	parties   map[string]*members

	desk     desk
	versions versions
	key      []byte
	packed   []byte
}

// members are the indexes of a party's documents. Some may have left it, or be there twice.
type members struct{ indexes []int32 }

func newBook(t *Terms) *book {
	return &book{judge: newJudge(t), parties: map[string]*members{}, desk: desk{rule: t.newRule()}}
}

// find returns the index of a version's document.
func (b *book) find(v *document.Version) int {
	b.key = v.AppendKey(b.key[:0])
	index, _ := b.documents.Find(b.key)
	return index
}

func (b *book) pack(versions ...*document.Version) string {
	b.packed = b.packed[:0]
	for _, v := range versions {
		b.packed = v.Append(b.packed)
	}
	return string(b.packed)
}

// current returns a document's current version, if it has one, until the next call.
func (b *book) current(index int) *document.Version {
	if packed := *b.documents.Value(index); packed != "" {
		return b.Resolve(b.versions.unpack(packed)).Current
	}
	return nil
}

func (b *book) partyOf(v *document.Version) string {
	if v == nil || v.Deleted {
		return ""
	}
	return b.party(v)
}

func (b *book) enrol(party string, index int) {
	if party == "" {
		return
	}
	m := b.parties[party]
	if m == nil {
		m = new(members)
		b.parties[party] = m
	}
	m.indexes = append(m.indexes, int32(index))
}

// restore adds a stored version. After the last, open must be called.
func (b *book) restore(v *document.Version) {
	kept := b.documents.Value(b.find(v))
	if *kept += b.pack(v); len(*kept) > 4*len(b.packed) {
		*kept = b.pack(b.Resolve(b.versions.unpack(*kept)).Kept...)
	}
}

func (b *book) open() {
	for index := range b.documents.Len() {
		b.enrol(b.partyOf(b.current(index)), index)
	}
}

// standingOf clears a party as the book has it now.
func (b *book) standingOf(party string) *clearing.Standing {
	s, m := new(clearing.Standing), b.parties[party]
	if m == nil {
		return s
	}
	b.desk.documents = b.desk.documents[:0]
	slices.Sort(m.indexes)
	var uncounted Census
	m.indexes = slices.DeleteFunc(slices.Compact(m.indexes), func(index int32) bool {
		v := b.current(int(index))
		admitted, d := b.admit(v, &uncounted)
		if admitted == party {
			b.desk.documents = append(b.desk.documents, d)
		}
		return admitted != party && b.partyOf(v) != party
	})
	b.desk.clear(s)
	return s
}

// arrivals holds new versions, packed, by the index of their document.
type arrivals map[int][]string

// apply takes in new versions, and re-clears the parties that documents have left, joined or changed in.
// On a new day it re-clears them all.
func (b *book) apply(arrived arrivals, asOf calendar.Day, out *rows) {
	type update struct {
		index       int
		kept, party string
	}
	var updates []update
	before := map[string]*clearing.Standing{}
	for index, bodies := range arrived {
		left := b.partyOf(b.current(index))
		found := b.resolve(b.versions.unpack(append(bodies, *b.documents.Value(index))...), out)
		if !slices.ContainsFunc(found.Kept, func(v *document.Version) bool { return !v.Stored }) {
			continue
		}
		for _, v := range found.Kept {
			v.Stored = true
		}
		joined := b.partyOf(found.Current)
		updates, before[left], before[joined] = append(updates, update{index, b.pack(found.Kept...), joined}), nil, nil
	}
	for party := range before {
		before[party] = b.standingOf(party)
	}
	if asOf != b.AsOf {
		b.advance(asOf, before, out)
	}
	for _, u := range updates {
		*b.documents.Value(u.index) = u.kept
		b.enrol(u.party, u.index)
	}
	for party, standing := range before {
		out.standing(party, standing, b.standingOf(party))
	}
}

// advance moves the book to a later day, and re-clears all parties but those that are about to change.
func (b *book) advance(asOf calendar.Day, changing map[string]*clearing.Standing, out *rows) {
	was, rule := b.AsOf, b.desk.rule
	b.AsOf = asOf
	next := b.newRule()
	for party := range b.parties {
		if changing[party] == nil {
			b.AsOf, b.desk.rule = was, rule
			before := b.standingOf(party)
			b.AsOf, b.desk.rule = asOf, next
			out.standing(party, before, b.standingOf(party))
		}
	}
	b.desk.rule = next
}
