package backfill_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tallyline/internal/backfill"
	"tallyline/internal/run"
	"tallyline/internal/stream"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
)

func TestMain(m *testing.M) { fixture.Main(m, 4) }

func call(key string, at time.Time) model.Record {
	return model.Record{Type: "call", Tenant: "a", Key: key, Occurred: at, Arrival: at, Status: "200", User: "u"}
}

func noon(day int) time.Time { return time.Date(2026, 4, day, 12, 0, 0, 0, model.Zone) }

// recordDay archives some records, and makes the archive complete to the end of their billing day.
func recordDay(t *testing.T, dir string, records ...model.Record) {
	fixture.Record(t, dir, records, records[0].Arrival.Add(12*time.Hour+model.Lateness))
	fixture.InputOf(t, dir) // which seals them
}

func refusedWith(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v; want a refusal with %q", err, text)
	}
}

func moveFolders(t *testing.T, from, to string, names ...string) {
	for _, name := range names {
		fixture.Check(t, os.Rename(filepath.Join(from, name), filepath.Join(to, name)))
	}
}

func runBackfill(t *testing.T, s run.Setup, o backfill.Options) *run.Summary {
	t.Helper()
	return fixture.Must(backfill.Run(t.Context(), s, o))(t)
}

func replay(t *testing.T, s run.Setup, path string) *run.Summary {
	t.Helper()
	return fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, path)))(t)
}

// finalCalls returns the total of the meter calls in final numbers.
func finalCalls(t *testing.T, s run.Setup) string {
	t.Helper()
	return fixture.Rows(t, s, "SELECT sum(value) FROM usage_final WHERE meter = 'calls'")[0][0]
}
