// Package keyed has the hash table in which steps gather series.
package keyed

import (
	"bytes"

	"github.com/zeebo/xxh3"
)

// Table maps byte keys to values, in the order in which they came. Unlike a Go map it allocates
// nothing for a key, and holds no pointers for the collector to follow. The zero value is ready.
type Table[V any] struct {
	slots   []uint64 // the low half of a key's hash above its entry's number, from 1
	entries []entry[V]
	keys    []byte
}

type entry[V any] struct {
	keyEnd int
	value  V
}

// Len returns the number of entries, whose indexes begin at zero.
func (t *Table[V]) Len() int { return len(t.entries) }

// Value returns an entry's value, which may move when the next is made.
func (t *Table[V]) Value(index int) *V { return &t.entries[index].value }

// Key returns an entry's key.
func (t *Table[V]) Key(index int) []byte {
	if index == 0 {
		return t.keys[:t.entries[0].keyEnd]
	}
	return t.keys[t.entries[index-1].keyEnd:t.entries[index].keyEnd]
}

// Find returns the index of the key's entry, which it makes if need be.
func (t *Table[V]) Find(key []byte) (index int, fresh bool) {
	if 2*len(t.entries) >= len(t.slots) {
		t.grow()
	}
	hash := uint32(xxh3.Hash(key))
	mask := uint32(len(t.slots) - 1)
	at := hash & mask
	for ; t.slots[at] != 0; at = (at + 1) & mask {
		if slot := t.slots[at]; uint32(slot>>32) == hash && bytes.Equal(t.Key(int(uint32(slot))-1), key) {
			return int(uint32(slot)) - 1, false
		}
	}
	t.keys = append(t.keys, key...)
	t.entries = append(t.entries, entry[V]{keyEnd: len(t.keys)})
	t.slots[at] = uint64(hash)<<32 | uint64(len(t.entries))
	return len(t.entries) - 1, true
}

func (t *Table[V]) grow() {
	old := t.slots
	t.slots = make([]uint64, max(8, 2*len(old)))
	mask := uint32(len(t.slots) - 1)
	for _, slot := range old {
		if slot != 0 {
			at := uint32(slot>>32) & mask
			for t.slots[at] != 0 {
				at = (at + 1) & mask
			}
			t.slots[at] = slot
		}
	}
}

// Reset empties the table. It keeps its memory, unless clearing that would cost more than the
// entries did.
func (t *Table[V]) Reset() {
	if len(t.slots) > 64*len(t.entries) {
		t.slots = nil
	}
	clear(t.slots)
	t.entries, t.keys = t.entries[:0], t.keys[:0]
}
