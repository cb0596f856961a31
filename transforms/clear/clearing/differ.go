package clearing

import (
	"hash/maphash"
	"math/bits"
	"slices"
)

// Differ returns what only the old standing has, and what only the new one has.
func Differ(before, after *Standing) (gone, come Standing) {
	gone.Allocations, come.Allocations = differ(before.Allocations, after.Allocations)
	gone.Bills, come.Bills = differ(before.Bills, after.Bills)
	gone.Accounts, come.Accounts = differ(before.Accounts, after.Accounts)
	return gone, come
}

func differ[T comparable](before, after []T) (gone, come []T) {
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
	// A map would copy the items, which for a large party takes longer than clearing it.
	seed := maphash.MakeSeed()
	places := make([]int32, 2<<bits.Len(uint(len(before)))) // of before, from 1
	find := func(item *T) *int32 {
		for at := maphash.Comparable(seed, *item); ; at++ {
			if place := &places[at&uint64(len(places)-1)]; *place == 0 || before[*place-1] == *item {
				return place
			}
		}
	}
	for i := range before {
		*find(&before[i]) = int32(i + 1)
	}
	stays := make([]bool, len(before))
	left := len(before)
	for i := range after {
		if place := *find(&after[i]); place > 0 {
			stays[place-1] = true
			left--
		} else if come = append(come, after[i]); len(come) == manyItems {
			come = slices.Grow(come, len(after)-i)
		}
	}
	gone = make([]T, 0, max(left, 0))
	for i := range before {
		if !stays[i] {
			gone = append(gone, before[i])
		}
	}
	return gone, come
}

// manyItems is the length at which a list takes all the room that it may need, rather than be copied again and again.
const manyItems = 1000

// Empty reports whether the standing has nothing.
func (s *Standing) Empty() bool { return len(s.Allocations)+len(s.Bills)+len(s.Accounts) == 0 }

// Blocked reports whether the party is blocked.
func (s *Standing) Blocked() bool { return len(s.Accounts) > 0 && s.Accounts[0].Blocked }
