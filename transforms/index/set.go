package index

import (
	"encoding/binary"
	"math/bits"
)

// Set holds halves of fingerprints in a hash table, behind a Bloom filter that fits a cache better.
// Both are in the order of the fingerprints, so sorted ones read them from start to end.
type Set struct {
	slots  []uint64 // zero is free
	filter []uint64
	prefix int // the leading bits that all have in common, which would put them in one place
}

// NewSet takes fingerprints of 8 bytes each.
func NewSet(packed []byte) *Set { return newSet(packed, 0) }

func newSet(packed []byte, prefix int) *Set {
	count := len(packed) / 8
	s := &Set{slots: make([]uint64, count+count/3+1), filter: make([]uint64, count/3+1), prefix: prefix}
	for ; len(packed) > 0; packed = packed[8:] {
		fingerprint := binary.LittleEndian.Uint64(packed) | 1
		word, mask := s.place(fingerprint)
		s.filter[word] |= mask
		*s.slot(fingerprint) = fingerprint
	}
	return s
}

func (s *Set) place(fingerprint uint64) (word, mask uint64) {
	word, _ = bits.Mul64(fingerprint<<s.prefix, uint64(len(s.filter)))
	return word, 1<<(fingerprint>>1&63) | 1<<(fingerprint>>7&63) | 1<<(fingerprint>>13&63) | 1<<(fingerprint>>19&63)
}

// slot returns where the fingerprint is, or would be.
func (s *Set) slot(fingerprint uint64) *uint64 {
	at, _ := bits.Mul64(fingerprint<<s.prefix, uint64(len(s.slots)))
	for s.slots[at] != 0 && s.slots[at] != fingerprint {
		at++
		if at == uint64(len(s.slots)) {
			at = 0
		}
	}
	return &s.slots[at]
}

// HoldsAny takes fingerprints of 8 bytes each.
func (s *Set) HoldsAny(packed []byte) bool {
	for ; len(packed) > 0; packed = packed[8:] {
		fingerprint := binary.LittleEndian.Uint64(packed) | 1
		if word, mask := s.place(fingerprint); s.filter[word]&mask == mask && *s.slot(fingerprint) != 0 {
			return true
		}
	}
	return false
}
