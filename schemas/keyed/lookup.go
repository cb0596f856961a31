package keyed

import (
	"bytes"

	"github.com/zeebo/xxh3"
)

// Lookup is Find, but makes no entry.
func (t *Table[V]) Lookup(key []byte) (index int, found bool) {
	hash := uint32(xxh3.Hash(key))
	mask := uint32(len(t.slots) - 1)
	for at := hash & mask; len(t.slots) > 0 && t.slots[at] != 0; at = (at + 1) & mask {
		if index := int(uint32(t.slots[at])) - 1; bytes.Equal(t.Key(index), key) {
			return index, true
		}
	}
	return 0, false
}
