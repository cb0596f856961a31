package sink_test

import (
	"fmt"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"
	"github.com/google/go-cmp/cmp"

	"tallyline/internal/testkit/beamtest"
	"tallyline/io/warehouse/rowfile"
	"tallyline/io/warehouse/sink"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

func TestMain(m *testing.M) { beamtest.Main(m) }

const meters = "meters: [{slug: calls, eventType: call, aggregation: COUNT}]"

// batch has two rows of 12 March around one of the day after, whose sum overflowed, and a reject.
func batch() tables.Batch {
	one := tables.Number(decimal.FromInt(1).AppendBytes(nil))
	return tables.Batch{
		Usage: []tables.Usage{
			{Day: 20524, Events: 1, Value: one},
			{Day: 20525, Events: 2},
			{Day: 20524, Events: 4, Value: one},
		},
		Rejects: []tables.Reject{{Reason: "no tenant"}},
	}
}

func rowsIn(t *testing.T, file tally.Output) int64 {
	t.Helper()
	opened, err := rowfile.Open(file.Path)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	return opened.NumRows()
}

func TestABackfillListsAFileForEachTableAndDay(t *testing.T) {
	j := beamtest.Job(t, tables.Backfill, meters)
	p, s := beam.NewPipelineWithRoot()
	written := sink.Write(s, j, "rows", beam.Create(s, batch()))
	sink.List(s, j, written)
	passert.Count(s, beam.DropKey(s, written), "reports of the one bundle", 1)
	ptest.RunAndValidate(t, p)

	report := beamtest.Report(t, j)
	got := map[string]int64{}
	for _, file := range report.Outputs {
		got[fmt.Sprint(file.Table, " ", file.Day)] += rowsIn(t, file)
	}
	want := map[string]int64{"final_rows 2026-03-12": 2, "final_rows 2026-03-13": 1, "reject_rows 1970-01-01": 1}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("rows by table and day (-want +got):\n%s", diff)
	}
	// The rows hold 1 + 2 + 4 events, and one has no value.
	if report.Stored != 7 || report.Overflows != 1 {
		t.Errorf("got %d events and %d overflows, want 7 and 1", report.Stored, report.Overflows)
	}
}

func TestAReplayWritesFastRowsAndListsNone(t *testing.T) {
	j := beamtest.Job(t, tables.Stream, meters)
	p, s := beam.NewPipelineWithRoot()
	written := sink.Write(s, j, "rows", beam.Create(s, batch()))
	passert.Empty(s, beam.DropKey(s, written))
	ptest.RunAndValidate(t, p)

	files, err := rowfile.List(j.Output)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]int64{}
	for _, file := range files {
		got[file.Table] += rowsIn(t, file)
	}
	if diff := cmp.Diff(map[string]int64{"fast_rows": 3, "reject_rows": 1}, got); diff != "" {
		t.Errorf("rows by table (-want +got):\n%s", diff)
	}
}
