package fifo

import (
	"hash/maphash"
	"math/bits"
	"slices"
)

// Diff returns what only the old standing has, and what only the new one has.
func Diff(before, after *Standing) (removed, added Standing) {
	removed.Allocations, added.Allocations = diff(before.Allocations, after.Allocations)
	removed.Bills, added.Bills = diff(before.Bills, after.Bills)
	removed.Accounts, added.Accounts = diff(before.Accounts, after.Accounts)
	return removed, added
}

// diff first drops the common start and end, which are usually most of both lists.
func diff[T comparable](before, after []T) (removed, added []T) {
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		before = before[:len(before)-1]
		after = after[:len(after)-1]
	}
	if len(before) == 0 || len(after) == 0 {
		return before, after
	}
	return diffByHash(before, after)
}

// diffByHash has a hash table of its own. A map would copy the items, which for a large party
// takes longer than clearing it.
func diffByHash[T comparable](before, after []T) (removed, added []T) {
	seed := maphash.MakeSeed()
	table := make([]int32, 2<<bits.Len(uint(len(before)))) // indexes of before, counted from 1
	find := func(item *T) *int32 {
		for at := maphash.Comparable(seed, *item); ; at++ {
			entry := &table[at&uint64(len(table)-1)]
			if *entry == 0 || before[*entry-1] == *item {
				return entry
			}
		}
	}
	for i := range before {
		*find(&before[i]) = int32(i + 1)
	}
	stays := make([]bool, len(before))
	left := len(before)
	for i := range after {
		if entry := *find(&after[i]); entry > 0 {
			stays[entry-1] = true
			left--
			continue
		}
		added = append(added, after[i])
		if len(added) == manyItems {
			added = slices.Grow(added, len(after)-i)
		}
	}
	removed = make([]T, 0, max(left, 0))
	for i := range before {
		if !stays[i] {
			removed = append(removed, before[i])
		}
	}
	return removed, added
}

// manyItems is the length at which a list reserves all the room that it may need, to save copying.
const manyItems = 1000
