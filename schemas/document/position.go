package document

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tallyline/schemas/decimal"
)

// Position says where a version stands among those of its document.
type Position struct {
	Version Optional
	// Log is what Log.String spelled, for a change that has a place in a binlog.
	Log string
	// SnapshotAt, in Unix microseconds, ranks a row that has neither. It is zero for others.
	SnapshotAt int64
}

// Known reports whether the position has a version or a place in a binlog.
func (p Position) Known() bool { return p.Version.Valid || p.Log != "" }

// The years 2000 and 2200, in epoch microseconds.
var firstMicros, lastMicros = decimal.FromInt(946_684_800e6), decimal.FromInt(7_258_118_400e6)

// compareVersions takes a time in microseconds, as Debezium sends a DATETIME(6), for its milliseconds,
// which is what a time that is spelled out counts in.
func (p Position) compareVersions(other Position) int {
	inMillis := func(o Optional) Optional {
		if o.Decimal.Compare(firstMicros) >= 0 && o.Decimal.Compare(lastMicros) < 0 {
			return Some(o.Div(1000))
		}
		return o
	}
	return inMillis(p.Version).Compare(inMillis(other.Version))
}

func (p Position) String() string {
	switch {
	case !p.Known():
		return "the snapshot of " + time.UnixMicro(p.SnapshotAt).UTC().Format(time.RFC3339Nano)
	case p.Version.Valid:
		return strings.TrimSpace("version " + p.Version.String() + " " + p.Log)
	}
	return p.Log
}

// Log is a place in a MySQL binlog. It has GTIDs, a file or both.
type Log struct {
	GTIDs  map[string]int64 // the last transaction of each server
	Name   string           // of the files, less their number
	File   int64
	Offset int64
	Row    int64 // without a file, it only settles a conflict within a transaction
	Server int64 // zero in a snapshot
	// Snapshot says that the row was read at this place, not changed there.
	Snapshot bool
	Time     int64 // in Unix milliseconds, of the commit or the snapshot
}

// SetFile reads a name such as mysql-bin.000003.
func (l *Log) SetFile(name string) (err error) {
	dot := strings.LastIndexByte(name, '.')
	if l.File, err = strconv.ParseInt(name[dot+1:], 10, 64); err != nil || dot < 1 || strings.TrimSpace(name[:dot]) == "" {
		return fmt.Errorf("%q is not the name of a binlog file, such as mysql-bin.000003", name)
	}
	l.Name = strings.Join(strings.Fields(name[:dot]), "_")
	return nil
}

// SetGTIDs reads one GTID, or a set of them such as uuid:1-40,uuid:1-3. MariaDB's domain-server-number
// counts on across a failover, so its domain stands for the server. A tag, as in uuid:tag:5, has numbers of its own.
func (l *Log) SetGTIDs(text string) error {
	l.GTIDs = map[string]int64{}
	for gtid := range strings.SplitSeq(strings.ToLower(strings.Join(strings.Fields(text), "")), ",") {
		uuid, ranges, found := strings.Cut(gtid, ":")
		if !found && strings.Count(gtid, "-") == 2 {
			uuid, ranges, _ = strings.Cut(gtid, "-")
		}
		server := uuid
		parts := strings.Split(ranges, ":")
		for i, part := range parts {
			last, err := strconv.ParseUint(part[strings.LastIndexByte(part, '-')+1:], 10, 63)
			switch {
			case err == nil && uuid != "":
				l.GTIDs[server] = max(l.GTIDs[server], int64(last))
			case i < len(parts)-1 && isTag(part):
				server = uuid + ":" + part
			default:
				return fmt.Errorf("%q is not a GTID, such as 3e11fa47-71ca-11e1-9e33-c80aa9429562:23", text)
			}
		}
	}
	return nil
}

var isTag = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`).MatchString

// String spells the place as the warehouse stores it, and is empty if there is none.
func (l *Log) String() string {
	var gtids, parts []string
	for _, server := range slices.Sorted(maps.Keys(l.GTIDs)) {
		gtids = append(gtids, server+":"+strconv.FormatInt(l.GTIDs[server], 10))
	}
	if len(gtids) > 0 {
		parts = append(parts, "gtid="+strings.Join(gtids, ","))
	}
	if l.Name != "" {
		parts = append(parts, fmt.Sprintf("file=%s.%06d pos=%d server=%d ms=%d", l.Name, l.File, l.Offset, l.Server, l.Time))
	}
	if len(parts) == 0 {
		return ""
	}
	parts = append(parts, "row="+strconv.FormatInt(l.Row, 10))
	if l.Snapshot {
		parts = append(parts, "snapshot")
	}
	return strings.Join(parts, " ")
}

// parseLog reads what String spelled, which cannot fail.
func parseLog(text string) (l Log) {
	for part := range strings.FieldsSeq(text) {
		switch key, value, _ := strings.Cut(part, "="); key {
		case "gtid":
			_ = l.SetGTIDs(value)
		case "file":
			_ = l.SetFile(value)
		case "pos":
			l.Offset, _ = strconv.ParseInt(value, 10, 64)
		case "row":
			l.Row, _ = strconv.ParseInt(value, 10, 64)
		case "server":
			l.Server, _ = strconv.ParseInt(value, 10, 64)
		case "ms":
			l.Time, _ = strconv.ParseInt(value, 10, 64)
		case "snapshot":
			l.Snapshot = true
		}
	}
	return l
}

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
	return cmp.Or(cmp.Compare(l.File, other.File), cmp.Compare(l.Offset, other.Offset), compareBools(other.Snapshot, l.Snapshot), cmp.Compare(l.Row, other.Row))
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

// reign returns the place among servers of l's last one, or -1 if some are not listed.
func (l *Log) reign(servers []string) int {
	last := -1
	for server, transaction := range l.GTIDs {
		place := -1
		for i, listed := range servers {
			uuid, from, _ := strings.Cut(listed, ":")
			if first, _ := strconv.ParseInt(from, 10, 64); strings.EqualFold(uuid, server) && transaction >= first { // zero if there is none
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
		order = compareBools(l.includes(other), other.includes(l))
		if order != 0 {
			return order, true
		}
		mine := l.reign(servers)
		others := other.reign(servers)
		// Commit times that plainly contradict the list show a failover that it lacks, such as one back.
		order = cmp.Compare(mine, others)
		contradicted := l.Time > 0 && other.Time > 0 && !l.Snapshot && !other.Snapshot && int64(order)*(other.Time-l.Time) > clockSkew
		return order, order != 0 && min(mine, others) >= 0 && !contradicted
	}
	if l.Name == "" || l.Name != other.Name || l.Server != other.Server && l.Server != 0 && other.Server != 0 {
		return 0, false
	}
	if other.Snapshot && !l.Snapshot {
		order, ok = other.compareAcross(l, servers)
		return -order, ok
	}
	// A snapshot does not name its server, and the next primary's files may have lower numbers. But it
	// cannot hold what was committed after it was read.
	if l.Snapshot && !other.Snapshot && (l.Time > 0 && other.Time > l.Time || other.Time >= l.Time && other.reign(servers) > 0) {
		return -1, true
	}
	// One that was read later but at a lower place is either the next primary's, or took long and is out of date.
	order = l.compareInFiles(other)
	contradicted := order < 0 && l.readWellAfter(other) || order > 0 && other.readWellAfter(l)
	return order, !contradicted
}

func (l *Log) readWellAfter(other *Log) bool {
	return l.Snapshot && other.Time > 0 && l.Time-other.Time > clockSkew
}
