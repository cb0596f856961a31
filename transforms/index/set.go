package index

import (
	"encoding/binary"
	"math/bits"
)

// set holds identities in a hash table, behind a Bloom filter that fits a cache better. Both are
// in the order of the identities, so a sorted list reads them from start to end.
type set struct {
	slots  []uint64 // zero is free, so each identity has its lowest bit set here
	filter []uint64
	prefix int // the leading bits that all have in common, which would put them in one place
}

// newSet has room for count identities.
func newSet(count, prefix int) *set {
	return &set{slots: make([]uint64, count+count/3+1), filter: make([]uint64, count/3+1), prefix: prefix}
}

func (s *set) add(packed []byte) {
	for ; len(packed) > 0; packed = packed[identityBytes:] {
		key := binary.LittleEndian.Uint64(packed) | 1
		word, mask := s.filterBits(key)
		s.filter[word] |= mask
		*s.slot(key) = key
	}
}

// appendHeld appends the packed identities that the set holds to a list, until that has most.
func (s *set) appendHeld(held []uint64, packed []byte, most int) []uint64 {
	for ; len(packed) > 0 && len(held) < most; packed = packed[identityBytes:] {
		identity := binary.LittleEndian.Uint64(packed)
		word, mask := s.filterBits(identity | 1)
		if s.filter[word]&mask == mask && *s.slot(identity | 1) != 0 {
			held = append(held, identity)
		}
	}
	return held
}

func (s *set) filterBits(key uint64) (word, mask uint64) {
	word, _ = bits.Mul64(key<<s.prefix, uint64(len(s.filter)))
	return word, 1<<(key>>1&63) | 1<<(key>>7&63) | 1<<(key>>13&63) | 1<<(key>>19&63)
}

// slot returns where the key is, or would be.
func (s *set) slot(key uint64) *uint64 {
	at, _ := bits.Mul64(key<<s.prefix, uint64(len(s.slots)))
	for s.slots[at] != 0 && s.slots[at] != key {
		at++
		if at == uint64(len(s.slots)) {
			at = 0
		}
	}
	return &s.slots[at]
}
