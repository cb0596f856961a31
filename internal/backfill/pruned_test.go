package backfill_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tallyline/internal/backfill"
	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
)

func TestARetryOfAnEventThatWasPrunedWithinTheHorizonIsSetAside(t *testing.T) {
	s := fixture.NewSetup(t, 1)
	dir := t.TempDir()
	away := t.TempDir()
	s.Config.Dedup.FinalHorizon *= 100
	night := func(key string, day int) *run.Summary {
		recordDay(t, dir, call(key, noon(day)))
		return fixture.Backfill(t, s, dir)
	}
	const callsAndRejects = "SELECT sum(value), (SELECT count(*) FROM rejects) FROM usage_final WHERE meter = 'calls'"
	night("first", 1)
	night("second", 2)
	moveFolders(t, dir, away, "2026-03-31", "2026-04-01")
	fixture.Equal(t, "records set aside", int64(1), night("first", 3).SetAside)
	night("fourth", 4)
	fixture.Equal(t, "while pruned", [][]string{{"3", "1"}}, fixture.Rows(t, s, callsAndRejects))

	days := s.Config.Calendar()
	third := backfill.Options{Input: fixture.InputOf(t, dir), Consent: claims.Consent{Replace: true}}
	third.Range = days.Span(days.Day(noon(3).UnixNano()))
	runBackfill(t, s, third)
	fixture.Equal(t, "with --replace for its day", [][]string{{"3", "1"}}, fixture.Rows(t, s, callsAndRejects))

	moveFolders(t, away, dir, "2026-03-31", "2026-04-01")
	fixture.Equal(t, "repeats", int64(1), fixture.Backfill(t, s, dir).Conflict)
	fixture.Equal(t, "once restored", [][]string{{"3", "0"}}, fixture.Rows(t, s, callsAndRejects))
}

func TestRecordsOfAnArchivesPrunedDayWaitForItsFiles(t *testing.T) {
	event := func(key string, occurred, arrival int) model.Record {
		r := call(key, noon(occurred))
		r.Arrival = noon(arrival)
		return r
	}
	correction := func(kind, key string, occurred int) model.Record {
		r := event(key, occurred, 3)
		r.Correction, r.CorrectedAt = kind, noon(3)
		return r
	}
	unmetered := event("other", 1, 3)
	unmetered.Type = "ping"

	// The first day has "first", in the folder that is pruned, and "straggler", in the next one.
	for name, c := range map[string]struct {
		record  model.Record
		rejects string
	}{
		"an unmetered event": {unmetered, "0"},
		"a late event":       {event("late", 1, 3), "1"},
		"a void":             {correction("void", "first", 1), "1"},
		"a void with no day": {correction("void", "first", 3), "1"},
		"a void with no day of an event that stays": {correction("void", "straggler", 3), "1"},
		"an amend to another day":                   {correction("amend", "first", 2), "1"},
		"an amend of an event that stays":           {correction("amend", "straggler", 2), "1"},
		"an amend to the pruned day":                {correction("amend", "second", 1), "1"},
	} {
		t.Run(name, func(t *testing.T) {
			s, dir := fixture.NewSetup(t, 1), t.TempDir()
			var all []model.Record
			night := func(records ...model.Record) {
				all = append(all, records...)
				recordDay(t, dir, records...)
				fixture.Backfill(t, s, dir)
			}
			expect := func(when string, counted []model.Record, rejects string) {
				t.Helper()
				fixture.Equal(t, "windows "+when, model.Final(counted).Windows(), fixture.Windows(t, s, "usage_final"))
				fixture.Equal(t, "rejects and stale days "+when, [][]string{{rejects, "0"}},
					fixture.Rows(t, s, "SELECT count(*), (SELECT count(*) FROM coverage WHERE stale) FROM rejects"))
			}
			night(event("first", 1, 1))
			night(event("second", 2, 2), event("straggler", 1, 2))
			away := t.TempDir()
			moveFolders(t, dir, away, "2026-03-31", "2026-04-01")

			night(event("third", 3, 3), c.record)
			night(event("fourth", 4, 4), event("late for the third", 3, 4))
			others := slices.DeleteFunc(slices.Clone(all), func(r model.Record) bool { return r == c.record })
			expect("while pruned", others, c.rejects)

			moveFolders(t, away, dir, "2026-03-31", "2026-04-01")
			fixture.Backfill(t, s, dir)
			expect("once restored", all, "0")
		})
	}
}

func TestNoDayBecomesFinalWhoseEventsMayHaveBeenPruned(t *testing.T) {
	// Folders are UTC days, which end at 05:30 of the next billing day. The pruned one holds arrivals
	// up to then on the 2nd. Only its index can show that none of them occurred up to a day later.
	for name, c := range map[string]struct {
		indexed          bool
		days, incomplete []string
	}{
		"with its index":    {true, []string{"2026-04-03", "2026-04-04"}, []string{"2026-04-01", "2026-04-02"}},
		"without its index": {false, []string{"2026-04-04"}, []string{"2026-04-01", "2026-04-02", "2026-04-03"}},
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
			summary := fixture.Backfill(t, s, dir)
			fixture.Equal(t, "days", c.days, summary.Days)
			fixture.Equal(t, "days left out", c.incomplete, summary.Incomplete)
			again := fixture.Backfill(t, s, dir)
			fixture.Equal(t, "days up to date", []string{"2026-04-04"}, again.Current)

			days := s.Config.Calendar()
			first := backfill.Options{Input: fixture.InputOf(t, dir)}
			first.Range = days.Span(days.Day(noon(1).UnixNano()))
			_, err := backfill.Run(t.Context(), s, first)
			refusedWith(t, err, "pruned of files that may hold events of 2026-04-01")

			first.Consent = claims.Consent{Replace: true}
			runBackfill(t, s, first)
			fixture.Equal(t, "calls with --replace", "2", finalCalls(t, s))

			moveFolders(t, away, dir, "2026-03-31", "2026-04-01")
			fixture.Backfill(t, s, dir)
			fixture.Equal(t, "calls once restored", "3", finalCalls(t, s))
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
	summary := runBackfill(t, s, options)
	fixture.Equal(t, "days once accepted", []string{"2026-04-04"}, summary.Days)
}

func TestFilesOutsideTheGivenArchiveAreNotTakenForPruned(t *testing.T) {
	s := fixture.NewSetup(t, 1)
	s.Config.Dedup.FinalHorizon *= 100
	old, next := t.TempDir(), t.TempDir()
	recordDay(t, old, call("first", noon(1)))
	fixture.Backfill(t, s, old, fixture.OneFile(t, []model.Record{call("plain", noon(1))}))
	fixture.Check(t, os.RemoveAll(filepath.Join(old, "index")))

	recordDay(t, next, call("first", noon(3)), call("third", noon(3)))
	days := s.Config.Calendar()
	third := days.Span(days.Day(noon(3).UnixNano()))
	summary := runBackfill(t, s, backfill.Options{Input: fixture.InputOf(t, next), Range: third})
	fixture.Equal(t, "retries set aside", int64(1), summary.SetAside)
	fixture.Equal(t, "calls", "3", finalCalls(t, s))
}
