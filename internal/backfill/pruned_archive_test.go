package backfill_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tallyline/internal/backfill"
	"tallyline/internal/claims"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
)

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

func TestNoDayBecomesFinalWhoseEventsMayHaveBeenPruned(t *testing.T) {
	// Folders are UTC days, which end at 05:30 of the next billing day. The pruned one holds arrivals
	// up to then on the 2nd. Only its index can show that none of them occurred up to a day later.
	for name, c := range map[string]struct {
		indexed bool
		days    []string
	}{
		"with its index":    {true, []string{"2026-04-03", "2026-04-04"}},
		"without its index": {false, []string{"2026-04-04"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			late := call("late", noon(1))
			late.Arrival = noon(2)
			recordDay(t, dir, call("first", noon(1)))
			recordDay(t, dir, late)
			recordDay(t, dir, call("fourth", noon(4)))
			if c.indexed {
				fixture.Backfill(t, fixture.NewSetup(t, 1), dir)
			}
			away := t.TempDir()
			moveFolders(t, dir, away, "2026-03-31", "2026-04-01")

			s := fixture.NewSetup(t, 1)
			fixture.Equal(t, "days", c.days, fixture.Backfill(t, s, dir).Days)
			again := fixture.Backfill(t, s, dir)
			fixture.Equal(t, "days up to date", []string{"2026-04-04"}, again.Current)

			days := s.Config.Calendar()
			first := backfill.Options{Input: fixture.InputOf(t, dir)}
			first.Range = days.Span(days.Day(noon(1).UnixNano()))
			_, err := backfill.Run(t.Context(), s, first)
			refusedWith(t, err, "pruned of files that may hold events of 2026-04-01")

			const calls = "SELECT sum(value) FROM usage_final WHERE meter = 'calls'"
			first.Consent = claims.Consent{Replace: true}
			fixture.Must(backfill.Run(t.Context(), s, first))(t)
			fixture.Equal(t, "calls with --replace", "2", fixture.Rows(t, s, calls)[0][0])

			moveFolders(t, away, dir, "2026-03-31", "2026-04-01")
			fixture.Backfill(t, s, dir)
			fixture.Equal(t, "calls once restored", "3", fixture.Rows(t, s, calls)[0][0])
		})
	}
}

func TestARunStopsIfItCannotLookForRetriesOfPrunedEvents(t *testing.T) {
	s := fixture.NewSetup(t, 1)
	s.Config.Dedup.FinalHorizon *= 100
	dir := t.TempDir()
	recordDay(t, dir, call("first", noon(1)))
	recordDay(t, dir, call("third", noon(3)))
	fixture.Backfill(t, s, dir)
	moveFolders(t, dir, t.TempDir(), "2026-03-31", "2026-04-01")
	fixture.Check(t, os.RemoveAll(filepath.Join(dir, "index")))
	fixture.Equal(t, "days while nothing is new", nil, fixture.Backfill(t, s, dir).Days)

	recordDay(t, dir, call("first", noon(4)))
	options := backfill.Options{Input: fixture.InputOf(t, dir)}
	_, err := backfill.Run(t.Context(), s, options)
	refusedWith(t, err, "--accept retries")

	options.AcceptRetries = true
	summary := fixture.Must(backfill.Run(t.Context(), s, options))(t)
	fixture.Equal(t, "days once accepted", []string{"2026-04-04"}, summary.Days)
}
