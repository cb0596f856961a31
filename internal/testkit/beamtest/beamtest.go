// Package beamtest sets up the ptest tests of transforms. It imports no transform, so the tests
// inside any of them can use it.
package beamtest

import (
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"

	"tallyline/io/parcel"
	"tallyline/io/reports"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/job"
	"tallyline/schemas/tally"
)

func init() { register.Function2x0(emitInOrder) }

// Start is when the events of tests occur. It begins a window and a quarter of an hour.
var Start = time.Date(2026, 3, 12, 8, 0, 0, 0, time.UTC)

// At returns a time after Start, in Unix nanoseconds.
func At(after time.Duration) int64 { return Start.Add(after).UnixNano() }

// Main is a TestMain. It silences the runner, and removes the files that each of its jobs leaves.
func Main(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	dir, err := os.MkdirTemp("", "beamtest")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if err := os.Setenv("TMPDIR", dir); err != nil {
		panic(err)
	}
	ptest.MainRet(m) // the test binary exits with the result
}

// Job returns a job of one shard that runs 30 days after Start. Kind is tables.Backfill or the
// like. It has no scratch folder, so a parcel's block is in its field Inline.
func Job(t *testing.T, kind, yaml string) job.Job {
	t.Helper()
	c, err := config.Parse("test", []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	return job.Job{
		RunID:    t.Name(),
		Kind:     kind,
		Metering: c.Metering(),
		Now:      At(30 * 24 * time.Hour),
		Range:    calendar.Always,
		Shards:   1,
		Reports:  t.TempDir(),
		Output:   t.TempDir(),
	}
}

// Report returns the sum of the reports that the job's steps have saved since the last call.
func Report(t *testing.T, j job.Job) *tally.Report {
	t.Helper()
	report := tally.NewReport("")
	if err := reports.Collect(j.Reports, report); err != nil {
		t.Fatal(err)
	}
	return report
}

// Counts returns the dispositions in Report, of all days.
func Counts(t *testing.T, j job.Job) tally.Counts {
	t.Helper()
	return Report(t, j).Total(func(calendar.Day) bool { return true })
}

// Create returns a PCollection<KV<int, parcel.Batch>> of shard 0. One bundle emits the batches in
// order, as a source does its ticks.
func Create(s beam.Scope, batches ...parcel.Batch) beam.PCollection {
	return beam.ParDo(s, emitInOrder, beam.Create(s, batches))
}

func emitInOrder(batches []parcel.Batch, emit func(int, parcel.Batch)) {
	for _, batch := range batches {
		emit(0, batch)
	}
}

// Events unpacks a batch of events that a job without a scratch folder has made.
func Events(batch parcel.Batch) []event.Event {
	var events []event.Event
	for _, p := range batch.Parcels {
		for packed := range event.Packed(p.Inline).All() {
			var e event.Event
			packed.Unpack(&e)
			events = append(events, e)
		}
	}
	return events
}
