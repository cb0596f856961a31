package dedup

import (
	"math/bits"
	"slices"

	"tallyline/schemas/event"
)

// grouper finds the deliveries of each identity in a block. The zero value is ready.
type grouper struct {
	slots      []int32 // indexes of items, from 1
	items      []item
	deliveries []event.Event
}

// item is one event of the block.
type item struct {
	fingerprint event.Fingerprint
	offset      int32
	repeats     int32 // of the identity, or -1 if an earlier item has it
	next        int32 // another delivery of the identity, from 1
}

// each visits every identity of the block once, with all of its deliveries.
func (g *grouper) each(block event.Packed, visit func([]event.Event)) {
	g.items = g.items[:0]
	for offset := 0; offset < len(block); offset += block[offset:].Size() {
		g.items = append(g.items, item{fingerprint: block[offset:].Fingerprint(), offset: int32(offset)})
	}
	g.link()
	for i := range g.items {
		if g.items[i].repeats < 0 {
			continue
		}
		count := int(1 + g.items[i].repeats)
		g.deliveries = slices.Grow(g.deliveries[:0], count)[:count]
		at := int32(i + 1)
		for n := range g.deliveries {
			it := &g.items[at-1]
			block[it.offset:].Unpack(&g.deliveries[n])
			at = it.next
		}
		visit(g.deliveries)
	}
}

// link chains the items of each identity, by way of an open-addressed hash table.
//
//go:noinline // its loop would not keep to registers
func (g *grouper) link() {
	size := 2 << bits.Len(uint(len(g.items)))
	g.slots = slices.Grow(g.slots[:0], size)[:size]
	clear(g.slots)
	mask := uint64(size - 1)
	for i := range g.items {
		it := &g.items[i]
		at := it.fingerprint.Lo & mask
		for g.slots[at] != 0 && g.items[g.slots[at]-1].fingerprint != it.fingerprint {
			at = (at + 1) & mask
		}
		if g.slots[at] == 0 {
			g.slots[at] = int32(i + 1)
		} else {
			first := &g.items[g.slots[at]-1]
			it.repeats = -1
			it.next = first.next
			first.repeats++
			first.next = int32(i + 1)
		}
	}
}
