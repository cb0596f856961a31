package document

import "slices"

// resetsBefore counts the binlog's resets up to a commit or a snapshot.
func (r *Resolver) resetsBefore(l *Log) int {
	count := 0
	for _, reset := range r.Resets {
		if reset <= l.Time {
			count++
		}
	}
	return count
}

// lastCommits takes versions latest first, and returns the change of each binlog that was committed
// last. That has the highest position too, unless the binlog was reset.
func lastCommits(all []*placed) []*placed {
	var last []*placed
	for _, p := range all {
		switch n := len(last) - 1; {
		case p.log.Snapshot || p.log.Time == 0:
		case n < 0 || last[n].clock != p.clock:
			last = append(last, p)
		case p.log.Time > last[n].log.Time:
			last[n] = p
		}
	}
	return last
}

// afterResets lets a change that was committed plainly later stand for its binlog, although its
// position is lower. A wrong clock looks the same, so unless a version column decides, the change
// that it passed is returned under doubts.
func afterResets(kept, commits []*placed) (last []*placed, doubts map[*Version]*Version) {
	for _, commit := range commits {
		onClock := func(p *placed) bool { return p.clock == commit.clock }
		highest := kept[slices.IndexFunc(kept, onClock)]
		if highest.log.Time == 0 || commit.log.Time-highest.log.Time <= clockSkew {
			continue
		}
		order, _ := commit.compareByColumn(highest)
		if order < 0 {
			continue
		}
		kept = append([]*placed{commit}, slices.DeleteFunc(kept, onClock)...)
		if order == 0 {
			if doubts == nil {
				doubts = map[*Version]*Version{}
			}
			doubts[commit.Version] = highest.Version
		}
	}
	return kept, doubts
}
