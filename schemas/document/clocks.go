package document

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// placed is a version on its clock. A clock is a sequence within which positions always compare:
// a binlog between resets, the version column, or (with no name) the ranks of rows that have neither.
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
	return cmp.Or(
		cmp.Compare(p.readAt, other.readAt),
		cmp.Compare(p.log.transactions(), other.log.transactions()),
		p.log.compareInFiles(&other.log),
		p.Position.compareVersions(other.Position),
		cmp.Compare(p.Position.SnapshotAt, other.Position.SnapshotAt),
		deletion,
	)
}

// compare orders two versions on any clocks, and reports whether it can.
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
	return a.compareByColumn(b)
}

// compareByColumn goes by the version column alone, which both must have. A deletion follows the
// version that it ends.
func (p *placed) compareByColumn(other *placed) (order int, ok bool) {
	if !p.Position.Version.Valid || !other.Position.Version.Valid {
		return 0, false
	}
	return cmp.Or(p.Position.compareVersions(other.Position), compareBools(p.endsRow(), other.endsRow())), true
}
