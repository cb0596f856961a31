package document

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Log is a place in a MySQL binlog. It has GTIDs, a file or both.
type Log struct {
	GTIDs  map[string]int64 // the last transaction of each server
	Name   string           // of the files, less their number
	File   int64
	Offset int64
	Row    int64 // without a file, it only decides a conflict within a transaction
	Server int64 // zero in a snapshot
	// Snapshot says that the row was read at this place, not changed there.
	Snapshot bool
	Time     int64 // in Unix milliseconds, of the commit or the snapshot
}

// SetFile reads a name such as mysql-bin.000003.
func (l *Log) SetFile(name string) (err error) {
	dot := strings.LastIndexByte(name, '.')
	l.File, err = strconv.ParseInt(name[dot+1:], 10, 64)
	if err != nil || dot < 1 || strings.TrimSpace(name[:dot]) == "" {
		return fmt.Errorf("%q is not the name of a binlog file, such as mysql-bin.000003", name)
	}
	l.Name = strings.Join(strings.Fields(name[:dot]), "_")
	return nil
}

// SetGTIDs reads one GTID, or a set of them such as uuid:1-40,uuid:1-3. A tag, as in uuid:tag:5, has
// numbers of its own. MariaDB writes domain-server-number and keeps counting across a failover, so
// there the domain stands for the server.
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
		file := fmt.Sprintf("file=%s.%06d pos=%d server=%d ms=%d", l.Name, l.File, l.Offset, l.Server, l.Time)
		parts = append(parts, file)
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
