package clearing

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
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	if len(before) == 0 || len(after) == 0 {
		return before, after
	}
	stays, places := make([]bool, len(before)), make(map[T]int, len(before))
	for i, item := range before {
		places[item] = i
	}
	for _, item := range after {
		if i, found := places[item]; found {
			stays[i] = true
		} else {
			come = append(come, item)
		}
	}
	for i, item := range before {
		if !stays[i] {
			gone = append(gone, item)
		}
	}
	return gone, come
}

// Empty reports whether the standing has nothing.
func (s *Standing) Empty() bool { return len(s.Allocations)+len(s.Bills)+len(s.Accounts) == 0 }

// Blocked reports whether the party is blocked.
func (s *Standing) Blocked() bool { return len(s.Accounts) > 0 && s.Accounts[0].Blocked }
