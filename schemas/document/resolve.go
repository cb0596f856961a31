package document

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Resolution is what a document's versions come to. It does not depend on their order, nor on
// whether they were resolved at once or some at a time.
type Resolution struct {
	// Kept is all that a later resolution needs: the last versions of each clock, each binlog's last
	// commit and its deletion with the highest version, and the rows that Sift must know again.
	Kept []*Version
	// Current is nil if the last versions differ, and their positions cannot be compared.
	Current *Version
	// Rivals are the versions that nothing supersedes, if they differ.
	Rivals []*Version
	// Reset says that the rivals differ in whether their position or their commit is the later.
	Reset bool
}

// Resolver finds current versions.
type Resolver struct {
	// Servers lists the UUIDs of GTIDs in order of failover.
	Servers []string
	// Resets lists when the binlog's positions began anew, in Unix milliseconds.
	Resets []int64
	// Party returns the key on which a version is matched. Other columns make no conflict.
	Party func(*Version) string
}

// placed is a version on its clock. Positions on one clock always compare.
type placed struct {
	*Version
	log   Log
	clock string
	// readAt orders snapshots that name no server, since their files may be those of different ones.
	readAt int64
	// resets counts those of the binlog before it.
	resets int
}

const columnClock = "column"

func (r *Resolver) place(v *Version) *placed {
	p := &placed{Version: v, log: parseLog(v.Position.Log)}
	switch {
	case len(p.log.GTIDs) > 0:
		p.clock = "log of " + strings.Join(slices.Sorted(maps.Keys(p.log.GTIDs)), ",")
	case p.log.Name != "" && p.log.Snapshot && p.log.Server == 0:
		p.clock = "log in " + p.log.Name + " 0 as read"
		p.readAt = p.log.Time
	case p.log.Name != "":
		p.clock = fmt.Sprint("log in ", p.log.Name, " ", p.log.Server)
	case v.Position.Version.Valid:
		p.clock = columnClock
	}
	p.resets = r.resetsBefore(&p.log)
	if p.resets > 0 {
		p.clock += fmt.Sprint(" after reset ", p.resets)
	}
	return p
}

func (p *placed) compareOnClock(other *placed) int {
	// A deletion carries the version of the row that it ends, so it follows that. But where a primary
	// key changes, a binlog has a deletion and then an insertion at one place.
	deletion := compareBools(p.endsRow(), other.endsRow())
	if p.log.Name != "" {
		deletion = -deletion
	} else if !p.Position.Version.Valid && !other.Position.Version.Valid && other.log.Name == "" {
		deletion = 0
	}
	return cmp.Or(cmp.Compare(p.readAt, other.readAt), cmp.Compare(p.log.transactions(), other.log.transactions()), p.log.compareInFiles(&other.log),
		p.Position.compareVersions(other.Position), cmp.Compare(p.Position.SnapshotAt, other.Position.SnapshotAt), deletion)
}

func (r *Resolver) compare(a, b *placed) (order int, ok bool) {
	switch {
	case a.clock == b.clock:
		return a.compareOnClock(b), true
	case a.clock == "" || b.clock == "":
		return strings.Compare(a.clock, b.clock), true
	case a.resets != b.resets && a.log.Time > 0 && b.log.Time > 0:
		return cmp.Compare(a.resets, b.resets), true
	}
	order, ok = a.log.compareAcross(&b.log, r.Servers)
	if ok {
		return order, true
	}
	return cmp.Or(a.Position.compareVersions(b.Position), compareBools(a.endsRow(), b.endsRow())), a.Position.Version.Valid && b.Position.Version.Valid
}

// mostTies bounds the work on a document that has many contents at one position.
const mostTies = 8

// Resolve takes at least one version, all of one document. It may reorder them.
func (r *Resolver) Resolve(versions []*Version) Resolution {
	if len(versions) == 1 {
		return Resolution{Kept: versions, Current: versions[0]}
	}
	versions, withdrawals := withoutWithdrawn(versions)
	if len(versions) == 0 {
		return Resolution{Kept: withdrawals, Current: withdrawals[0]}
	}
	versions, replacements := withoutOldReadings(versions)
	all := r.latestFirst(versions)
	kept := lastOfEachClock(all)
	ends := earlierDeletions(all, kept)
	commits := lastCommits(all)
	var resolution Resolution
	for _, p := range slices.Concat(kept, ends, commits) {
		resolution.keep(p.Version)
	}
	resolution.keep(replacements...)
	resolution.keep(withdrawals...)
	resolution.keep(r.rowsToRemember(all)...)
	kept, doubts := afterResets(kept, commits)
	// A row that is inserted again may count its versions anew, and those that its deletion ended stay ended.
	kept = slices.DeleteFunc(kept, func(p *placed) bool {
		return p.clock == columnClock && slices.ContainsFunc(ends, func(end *placed) bool { return p.Position.compareVersions(end.Position) <= 0 })
	})
	var last []*placed
	for _, p := range kept {
		if !slices.ContainsFunc(kept, func(other *placed) bool { order, ok := r.compare(p, other); return ok && order < 0 }) {
			last = append(last, p)
		}
	}
	decided := len(last) > 0
	if !decided { // the clocks contradict each other
		last = kept
	}
	differ := false
	for i, p := range last {
		for _, other := range last[:i] {
			if !r.agree(p.Version, other.Version) {
				_, ok := r.compare(p, other)
				differ, decided = true, decided && ok
			}
		}
	}
	if decided || !differ {
		resolution.Current = last[0].Version
	}
	for i := 0; differ && i < len(last); i++ {
		resolution.Rivals = append(resolution.Rivals, last[i].Version)
	}
	passed := doubts[resolution.Current]
	if passed != nil && !differ && !r.agree(resolution.Current, passed) {
		resolution.Rivals = []*Version{resolution.Current, passed}
		resolution.Reset = true
	}
	return resolution
}

func (r *Resolution) keep(versions ...*Version) {
	for _, v := range versions {
		if !slices.Contains(r.Kept, v) {
			r.Kept = append(r.Kept, v)
		}
	}
}

// latestFirst sorts by clock, those of binlogs first, and at one position puts the larger amount first.
func (r *Resolver) latestFirst(versions []*Version) []*placed {
	all := make([]*placed, len(versions))
	for i, v := range versions {
		all[i] = r.place(v)
	}
	slices.SortFunc(all, func(b, a *placed) int {
		return cmp.Or(strings.Compare(a.clock, b.clock), a.compareOnClock(b), cmp.Compare(a.log.Row, b.log.Row), a.compare(&b.Content),
			compareBools(a.Stored, b.Stored), strings.Compare(a.Position.Log, b.Position.Log), a.Position.Version.Compare(b.Position.Version))
	})
	return all
}

// earlierDeletions returns each binlog's deletion with the highest version, unless that is among the last.
func earlierDeletions(all, last []*placed) (ends []*placed) {
	for _, p := range all {
		switch n := len(ends) - 1; {
		case !p.Deleted || !p.Position.Version.Valid || p.Position.Log == "":
		case n < 0 || ends[n].clock != p.clock:
			ends = append(ends, p)
		case p.Position.compareVersions(ends[n].Position) > 0:
			ends[n] = p
		}
	}
	return slices.DeleteFunc(ends, func(p *placed) bool { return slices.Contains(last, p) })
}

func lastOfEachClock(all []*placed) (kept []*placed) {
	first := 0 // of those kept of this clock
	for i, p := range all {
		if i == 0 || p.clock != all[i-1].clock {
			kept, first = append(kept, p), len(kept)
		} else if ties := kept[first:]; len(ties) < mostTies && p.compareOnClock(ties[0]) == 0 &&
			!slices.ContainsFunc(ties, func(tie *placed) bool { return tie.Content == p.Content }) {
			kept = append(kept, p)
		}
	}
	return kept
}

func (r *Resolver) agree(a, b *Version) bool {
	mine, others := a.Content, b.Content
	mine.Columns, others.Columns = "", ""
	return a.Deleted && b.Deleted || mine == others && r.Party(a) == r.Party(b)
}
