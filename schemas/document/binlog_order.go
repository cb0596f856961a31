package document

import (
	"cmp"
	"strconv"
	"strings"
)

func (l *Log) transactions() (n int64) {
	for _, last := range l.GTIDs {
		n += last
	}
	return n
}

func (l *Log) compareInFiles(other *Log) int {
	if l.Name == "" && other.Name == "" {
		return 0
	}
	return cmp.Or(
		cmp.Compare(l.File, other.File),
		cmp.Compare(l.Offset, other.Offset),
		compareBools(other.Snapshot, l.Snapshot),
		cmp.Compare(l.Row, other.Row),
	)
}

// includes reports whether l's transactions include all of other's.
func (l *Log) includes(other *Log) bool {
	for server, last := range other.GTIDs {
		if l.GTIDs[server] < last {
			return false
		}
	}
	return true
}

// failoverRank returns the highest index that l's servers have in the list of failovers, or -1 if
// any of them is not listed.
func (l *Log) failoverRank(servers []string) int {
	last := -1
	for server, transaction := range l.GTIDs {
		place := -1
		for i, listed := range servers {
			uuid, from, _ := strings.Cut(listed, ":")
			first, _ := strconv.ParseInt(from, 10, 64) // zero if there is none
			if strings.EqualFold(uuid, server) && transaction >= first {
				place = i
			}
		}
		if place < 0 {
			return -1
		}
		last = max(last, place)
	}
	return last
}

// clockSkew is how far, in milliseconds, two servers' clocks may differ.
const clockSkew = 60_000

// compareAcross orders places that different servers reported, or a snapshot and a server.
func (l *Log) compareAcross(other *Log, servers []string) (order int, ok bool) {
	if len(l.GTIDs) > 0 && len(other.GTIDs) > 0 {
		return l.compareGTIDs(other, servers)
	}
	otherServer := l.Server != other.Server && l.Server != 0 && other.Server != 0
	if l.Name == "" || l.Name != other.Name || otherServer {
		return 0, false
	}
	switch {
	case l.snapshotPrecedes(other, servers):
		return -1, true
	case other.snapshotPrecedes(l, servers):
		return 1, true
	}
	// A snapshot that was read later, but at a lower place, is either the next primary's or took
	// long and is out of date.
	order = l.compareInFiles(other)
	contradicted := order < 0 && l.readWellAfter(other) || order > 0 && other.readWellAfter(l)
	return order, !contradicted
}

// compareGTIDs takes the set that includes the other for the later, or else goes by the list of failovers.
func (l *Log) compareGTIDs(other *Log, servers []string) (order int, ok bool) {
	order = compareBools(l.includes(other), other.includes(l))
	if order != 0 {
		return order, true
	}
	rank, otherRank := l.failoverRank(servers), other.failoverRank(servers)
	order = cmp.Compare(rank, otherRank)
	// Commit times that plainly contradict the list show a failover that it lacks, such as one back.
	bothCommits := l.Time > 0 && other.Time > 0 && !l.Snapshot && !other.Snapshot
	contradicted := bothCommits && int64(order)*(other.Time-l.Time) > clockSkew
	return order, order != 0 && min(rank, otherRank) >= 0 && !contradicted
}

// snapshotPrecedes reports whether l is a snapshot that was read before a change was committed.
// Places cannot show that: a snapshot names no server, and the next primary's files may have lower numbers.
func (l *Log) snapshotPrecedes(change *Log, servers []string) bool {
	if !l.Snapshot || change.Snapshot {
		return false
	}
	return l.Time > 0 && change.Time > l.Time || change.Time >= l.Time && change.failoverRank(servers) > 0
}

func (l *Log) readWellAfter(other *Log) bool {
	return l.Snapshot && other.Time > 0 && l.Time-other.Time > clockSkew
}
