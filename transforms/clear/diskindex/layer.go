package diskindex

import (
	"slices"

	"github.com/zeebo/xxh3"

	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/wire"
	"tallyline/transforms/clear/fifo"
	"tallyline/transforms/clear/ledger"
)

// An index is divided into slots, so that a lookup reads little. Each holds items: a key and a body.

// Section is a range of SectionSlots slots, over which a hash spreads the keys.
type Section int

const (
	hashBits = 12
	// SectionSlots is the number of slots in a section.
	SectionSlots = 1 << hashBits

	// Versions has the kept versions of each document. A document's last item counts.
	Versions Section = 0
	// Parties has each party's ledger.Stored and ledger.Retracted items.
	Parties Section = SectionSlots

	// futureSlot has the party and date of each document that may not count yet.
	futureSlot = 2 * SectionSlots
	// problemSlot has the key of each document that has had a problem.
	problemSlot = futureSlot + 1
	slots       = problemSlot + 1
)

// slot uses the same bits as a parcel.Router, so a step fills one slot after another.
func (s Section) slot(key string) int { return int(s) + int(xxh3.HashString(key)>>(64-hashBits)) }

// Layer is a parcel with one bucket for each of some slots.
type Layer struct {
	parcel.Parcel
	Slots []int
	// Sums has the buckets' checksums, so that a file needs no sync and no damage turns into a number.
	Sums []uint64
}

// LayerBuilder gathers the items of a layer. Its zero value is empty.
type LayerBuilder struct {
	bucketOf [slots]int32 // each slot's bucket, counted from 1
	slots    []int
	buckets  [][]byte // past its length it keeps the memory of earlier layers
	size     int
	body     []byte
}

// Size returns the bytes gathered.
func (b *LayerBuilder) Size() int { return b.size }

// AddDocument adds all that the index has of a document, except its entry under its party.
func (b *LayerBuilder) AddDocument(key string, c *ledger.Classified, hasProblem bool, horizon calendar.Day) {
	b.body = b.body[:0]
	for _, v := range c.Kept {
		stored := *v
		stored.Stored = true
		b.body = stored.Append(b.body)
	}
	b.add(Versions.slot(key), key, b.body)
	if c.Party != "" && c.Document.Date > horizon {
		b.add(futureSlot, c.Party, wire.AppendUint(b.body[:0], uint64(c.Document.Date)))
	}
	if hasProblem {
		b.add(problemSlot, key, nil)
	}
}

// AddToParty adds an item of a party: ledger.Stored or ledger.Retracted documents.
func (b *LayerBuilder) AddToParty(party string, kind ledger.ItemKind, documents ...*fifo.Document) {
	if party == "" || len(documents) == 0 {
		return
	}
	b.body = ledger.AppendDocuments(b.body[:0], kind, documents...)
	b.add(Parties.slot(party), party, b.body)
}

func (b *LayerBuilder) add(slot int, key string, body []byte) {
	if b.bucketOf[slot] == 0 {
		n := len(b.buckets)
		b.buckets = slices.Grow(b.buckets, 1)[:n+1]
		b.buckets[n] = b.buckets[n][:0]
		b.slots = append(b.slots, slot)
		b.bucketOf[slot] = int32(n + 1)
	}
	bucket := &b.buckets[b.bucketOf[slot]-1]
	before := len(*bucket)
	*bucket = wire.AppendBytes(wire.AppendBytes(*bucket, key), body)
	b.size += len(*bucket) - before
}

// Flush writes the layer, and empties the builder.
func (b *LayerBuilder) Flush(store *parcel.Store) (Layer, error) {
	packed, err := store.Pack(b.buckets)
	layer := Layer{Parcel: packed, Slots: b.slots}
	for i, slot := range b.slots {
		layer.Sums = append(layer.Sums, xxh3.Hash(b.buckets[i]))
		b.bucketOf[slot] = 0
	}
	b.slots = nil
	b.buckets = b.buckets[:0]
	b.size = 0
	return layer, err
}
