package document

import (
	"cmp"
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
	resolution.Current, resolution.Rivals = r.choose(withoutEnded(kept, ends))
	passed := doubts[resolution.Current]
	if passed != nil && resolution.Rivals == nil && !r.agree(resolution.Current, passed) {
		resolution.Rivals = []*Version{resolution.Current, passed}
		resolution.Reset = true
	}
	return resolution
}

// withoutEnded drops the exported rows that a binlog's deletion has ended. They stay ended even if
// the row is inserted again, and counts its versions anew.
func withoutEnded(kept, deletions []*placed) []*placed {
	return slices.DeleteFunc(kept, func(p *placed) bool {
		ends := func(deletion *placed) bool { return p.Position.compareVersions(deletion.Position) <= 0 }
		return p.clock == columnClock && slices.ContainsFunc(deletions, ends)
	})
}

// choose takes the last versions of each clock, and returns the Current and Rivals of a Resolution.
func (r *Resolver) choose(candidates []*placed) (current *Version, rivals []*Version) {
	last := r.notSuperseded(candidates)
	decided := len(last) > 0
	if !decided { // the clocks contradict each other
		last = candidates
	}
	differ := false
	for i, p := range last {
		for _, other := range last[:i] {
			if !r.agree(p.Version, other.Version) {
				_, ok := r.compare(p, other)
				differ = true
				decided = decided && ok
			}
		}
	}
	if !differ {
		return last[0].Version, nil
	}
	for _, p := range last {
		rivals = append(rivals, p.Version)
	}
	if !decided {
		return nil, rivals
	}
	return rivals[0], rivals
}

func (r *Resolver) notSuperseded(candidates []*placed) (last []*placed) {
	for _, p := range candidates {
		supersedes := func(other *placed) bool {
			order, ok := r.compare(p, other)
			return ok && order < 0
		}
		if !slices.ContainsFunc(candidates, supersedes) {
			last = append(last, p)
		}
	}
	return last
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
		return cmp.Or(
			strings.Compare(a.clock, b.clock),
			a.compareOnClock(b),
			cmp.Compare(a.log.Row, b.log.Row),
			a.compare(&b.Content),
			compareBools(a.Stored, b.Stored),
			strings.Compare(a.Position.Log, b.Position.Log),
			a.Position.Version.Compare(b.Position.Version),
		)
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

// lastOfEachClock takes versions latest first. At each clock's last position it keeps one of each content.
func lastOfEachClock(all []*placed) (kept []*placed) {
	first := 0 // of those kept of this clock
	for i, p := range all {
		if i == 0 || p.clock != all[i-1].clock {
			first = len(kept)
			kept = append(kept, p)
			continue
		}
		ties := kept[first:]
		sameContent := func(tie *placed) bool { return tie.Content == p.Content }
		if len(ties) < mostTies && p.compareOnClock(ties[0]) == 0 && !slices.ContainsFunc(ties, sameContent) {
			kept = append(kept, p)
		}
	}
	return kept
}

// agree reports whether two versions come to the same in clearing.
func (r *Resolver) agree(a, b *Version) bool {
	mine, others := a.Content, b.Content
	mine.Columns, others.Columns = "", ""
	return a.Deleted && b.Deleted || mine == others && r.Party(a) == r.Party(b)
}
