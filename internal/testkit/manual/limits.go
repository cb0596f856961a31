package manual

import (
	"path"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
)

const (
	rejected = "The record is rejected"
	fails    = "The run fails"
	invalid  = "The config is invalid"
	refused  = "The question is refused"
)

// limits names the constants that a user can run into. Those that end in Bytes are sizes.
var limits = []struct{ constant, what, pastIt string }{
	{"schemas/event.MaxRecordBytes", "A record", rejected + ". If its end is not in reach, the run fails"},
	{"schemas/event.MaxNesting", "Levels of nesting in a record", rejected},
	{"schemas/event.MaxValues", "Values or cells in a record", rejected},
	{"schemas/event.MaxValues", "Attributes of an Avro message", fails},
	{"io/files.maxBlockBytes", "A block of an Avro file, compressed or not", fails},
	{
		"io/files/pagelimit.MaxBytes",
		"A Parquet file's footer, or its open pages uncompressed, with text counted twice. Each core reads one file",
		fails + ", as it does for a page that is larger than its header says",
	},
	{"io/files.maxTooLongRows", "Consecutive Parquet rows that are too large", fails},
	{
		"transforms/decode.mostRejectsInARow", "Consecutive rejects in plain files, on one core",
		fails + ", unless `--max-reject-rate` is 1",
	},
	{"transforms/dedup.crowdedBytes", "Deliveries of one identity in a run, when packed (about 6,000,000)", fails},
	{"transforms/decode.maxRawBytes", "`raw` in `rejects`", "The text is cut"},
	{
		"transforms/aggregate.maxSeries", "Series of one meter in one window",
		fails + ", and names the dimension with the most values",
	},
	{"schemas/config.MaxGroupBy", "`groupBy` keys of a meter", invalid},
	{"schemas/config.MaxTop", "`top.n`", invalid},
	{"internal/query.maxBuckets", "Buckets in an answer", refused},
	{"cmd/tallyline.mostRows", "Rows behind an answer of `usage` or `top`", refused},
	{"io/web.MostRows", "Rows in an answer of the API", refused},
}

// Limits lists the limits, with the values that the code gives them.
func Limits(t *testing.T) *Page {
	p := NewPage(t, "Limits", "the constants that `internal/testkit/manual/limits.go` names")
	p.Table("What", "Limit", "Past it")
	code := newSource(t)
	for _, limit := range limits {
		name := path.Ext(limit.constant)
		value := code.number(strings.TrimSuffix(limit.constant, name), name[1:])
		text := humanize.Comma(value)
		if strings.HasSuffix(name, "Bytes") {
			text = humanize.IBytes(uint64(value))
		}
		p.Row(limit.what, text, limit.pastIt)
	}
	return p
}
