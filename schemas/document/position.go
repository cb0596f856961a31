package document

import (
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

// compareVersions compares the version columns. Times count in milliseconds, but Debezium sends a
// DATETIME(6) in microseconds, so a number in that range is converted.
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
