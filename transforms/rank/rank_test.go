package rank

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"

	"tallyline/internal/testkit/beamtest"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
)

func init() {
	register.Function2x0(emitAtStart)
	register.Function2x0(spellList)
}

func TestMain(m *testing.M) { beamtest.Main(m) }

const (
	size = 3
	yaml = "meters: [{slug: m, eventType: use, aggregation: COUNT, groupBy: {ad: $.ad}, top: {by: ad, n: 3}}]"
)

// shardHeap returns a shard's element, given the number of events of each of its keys.
func shardHeap(shard int, events map[string]int64) []byte {
	var boards Boards
	for key, n := range events {
		boards.Offer(0, size, nil, Entry{Key: []byte(key), Value: decimal.SumOf(decimal.FromInt(n))}, n)
	}
	return boards.Element(shard)
}

// emitAtStart sends elements in order, for the first metering window of Beam's.
func emitAtStart(elements [][]byte, emit func(beam.EventTime, int, []byte)) {
	for _, element := range elements {
		emit(mtime.FromTime(beamtest.Start), 0, element)
	}
}

func spellList(batch tables.Batch, emit func(string)) {
	first := batch.Top[0]
	list := fmt.Sprintf("%s, %d events:", first.WindowStart.Time().Format("15:04"), first.Events)
	for _, row := range batch.Top {
		key := cmp.Or(row.Key, new("NULL"))
		list += fmt.Sprintf(" #%d %s=%s", row.Rank, *key, decimal.FromBytes(row.Value[:]))
	}
	emit(list)
}

func expectLists(t *testing.T, kind string, elements [][]byte, want ...string) {
	t.Helper()
	j := beamtest.Job(t, kind, yaml)
	j.Shards = 2
	pipeline, s := beam.NewPipelineWithRoot()
	heaps := beam.ParDo(s, emitAtStart, beam.Create(s, elements))
	rows := Windows(s, j, beam.WindowInto(s, window.NewFixedWindows(time.Minute), heaps))
	lists := beam.ParDo(s, spellList, rows)
	passert.EqualsList(s, beam.WindowInto(s, window.NewGlobalWindows(), lists), want)
	ptest.RunAndValidate(t, pipeline)
}

func TestWindowsTakesTheBestOfAllShards(t *testing.T) {
	elements := [][]byte{
		shardHeap(0, map[string]int64{"d": 9, "c": 5, "": 5, "x": 1}),
		shardHeap(1, map[string]int64{"b": 5, "y": 2}),
	}
	// Three keys tie at 5. They go by name with the missing key last, so that one gets no place.
	// The events are those of all keys, listed or not: 9 + 5 + 5 + 1 + 5 + 2 = 27.
	expectLists(t, tables.Backfill, elements, "08:00, 27 events: #1 d=9 #2 b=5 #3 c=5")
}

func TestAStreamKeepsEachShardsNewestHeap(t *testing.T) {
	elements := [][]byte{
		shardHeap(0, map[string]int64{"a": 2}),
		shardHeap(1, map[string]int64{"b": 3}),
		shardHeap(0, map[string]int64{"a": 4}),
		shardHeap(0, map[string]int64{"a": 3}),
	}
	// Shard 0's heap with 4 events replaces that with 2. The one with 3 is older, and changes nothing.
	expectLists(t, tables.Stream, elements,
		"08:00, 2 events: #1 a=2",
		"08:00, 5 events: #1 b=3 #2 a=2",
		"08:00, 7 events: #1 a=4 #2 b=3",
		"08:00, 7 events: #1 a=4 #2 b=3",
	)
}
