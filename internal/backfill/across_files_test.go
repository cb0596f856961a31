package backfill_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tallyline/internal/backfill"
	"tallyline/internal/claims"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
)

// overDays spreads a history over five days. Corrections, and retries with a new time, reach across them.
func overDays(random *rand.Rand) (history []model.Record) {
	for day := range 5 {
		for _, r := range model.History(random, 150, fixture.Everything) {
			shift := time.Duration(day) * 24 * time.Hour
			if r.Key != "" {
				r.Key += fmt.Sprint("-", day)
			}
			r.Occurred, r.Arrival, r.CorrectedAt = r.Occurred.Add(shift), r.Arrival.Add(shift), r.CorrectedAt.Add(shift)
			if r.Correction != "" {
				r.Arrival = r.CorrectedAt
			}
			if r.Correction == "void" && random.IntN(2) == 0 {
				r.Occurred = r.CorrectedAt // it does not say which day it is for
			}
			history = append(history, r)
		}
	}
	return fixture.ByArrival(history)
}

func TestNightlyBackfillsOfAnArchiveGiveWhatOneOverAllGives(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		history := overDays(random)
		s := fixture.NewSetup(t, 1)
		dir := t.TempDir()
		for done := 0; done < len(history); {
			next := min(done+20+random.IntN(300), len(history))
			fixture.Record(t, dir, history[done:next], time.Time{})
			done = next
			if random.IntN(3) == 0 {
				fixture.Check(t, os.RemoveAll(filepath.Join(dir, "index")))
			}
			fixture.Backfill(t, s, dir)
			closed := history[done-1].Arrival.Add(-model.Lateness - model.Window).UTC().Format(time.RFC3339)
			want := model.Final(history[:done]).Windows()
			got := fixture.Windows(t, s, "usage_final")
			for _, numbers := range []map[model.Key]model.Number{want, got} {
				for key := range numbers {
					if key.When >= closed {
						delete(numbers, key)
					}
				}
			}
			fixture.Equal(t, fmt.Sprint("windows after ", done, " records"), want, got)
		}
	})
}

func TestANightlyBackfillReadsOnlyWhatMattersAndClaimsOnlyWhatIsComplete(t *testing.T) {
	s, dir := fixture.NewSetup(t, 1), t.TempDir()
	add := func(key string, occurred, arrival int) {
		r := call(key, noon(occurred))
		r.Arrival = noon(arrival)
		recordDay(t, dir, r)
	}
	add("first", 1, 1)
	add("second", 2, 2)
	add("fourth", 4, 4)
	fixture.Equal(t, "days, with or without events",
		[]string{"2026-03-31", "2026-04-01", "2026-04-02", "2026-04-03", "2026-04-04"},
		fixture.Backfill(t, s, dir).Days)
	fixture.Equal(t, "the end of final numbers", [][]string{{"2026-04-04T18:30:00Z"}},
		fixture.Rows(t, s, "SELECT max(covered_to) FROM coverage"))

	add("late", 2, 5)
	summary := fixture.Backfill(t, s, dir)
	fixture.Equal(t, "days after a late event", []string{"2026-04-02", "2026-04-05"}, summary.Days)
	fixture.Equal(t, "records read", int64(2), summary.Read)
	fixture.Equal(t, "records read again", int64(0), fixture.Backfill(t, s, dir).Read)
}

func TestRunsOverOneFileEachGiveWhatOneRunOverAllGives(t *testing.T) {
	monday := time.Date(2026, 3, 9, 23, 30, 0, 0, model.Zone)
	original := call("k", monday)
	retry := call("k", monday.Add(time.Hour))
	moved := call("k", monday.AddDate(0, 0, 3))
	moved.Correction = "amend"
	moved.CorrectedAt = monday.AddDate(0, 0, 4)
	undated := model.Record{
		Type:        "call",
		Tenant:      "a",
		Key:         "k",
		Correction:  "void",
		CorrectedAt: monday.AddDate(0, 0, 4),
		Arrival:     monday,
	}
	for name, records := range map[string][]model.Record{
		"a retry on the next day": {original, retry},
		"the retry first":         {retry, original},
		"an amend to another day": {original, moved},
		"the amend first":         {moved, original},
		"a void with no day":      {original, undated},
		"the void first":          {undated, original},
	} {
		t.Run(name, func(t *testing.T) {
			s := fixture.NewSetup(t, 1)
			first := fixture.OneFile(t, records[:1])
			second := fixture.OneFile(t, records[1:])
			fixture.Backfill(t, s, first)
			fixture.Check(t, os.Rename(first, first+".away"))
			for _, draft := range []bool{true, false, false} {
				o := backfill.Options{Input: fixture.InputOf(t, second), Draft: draft}
				fixture.Equal(t, "records set aside", int64(1),
					runBackfill(t, s, o).SetAside)
				fixture.Equal(t, "windows without the first file", model.Final(records[:1]).Windows(),
					fixture.Windows(t, s, "usage_final"))
			}
			fixture.Check(t, os.Rename(first+".away", first))
			for range 2 {
				fixture.Backfill(t, s, second)
				fixture.Equal(t, "windows", model.Final(records).Windows(), fixture.Windows(t, s, "usage_final"))
			}
		})
	}
}

func TestFilesThatARunFindsByItselfNeverCostADayItsEvents(t *testing.T) {
	monday := time.Date(2026, 3, 9, 12, 0, 0, 0, model.Zone)
	void := call("a", monday.AddDate(0, 0, 1))
	void.Correction = "void"
	void.CorrectedAt = monday.AddDate(0, 0, 2)
	for _, lost := range []bool{false, true} {
		s := fixture.NewSetup(t, 1)
		other := fixture.OneFile(t, []model.Record{call("b", monday)})
		fixture.Backfill(t, s, fixture.OneFile(t, []model.Record{call("a", monday)}), other)
		want, stale := "1", []string(nil)
		if lost {
			want, stale = "2", []string{"2026-03-09"}
			fixture.Check(t, os.Remove(other))
		}
		o := backfill.Options{
			Input:   fixture.InputOf(t, fixture.OneFile(t, []model.Record{void})),
			Consent: claims.Consent{Replace: true},
		}
		fixture.Equal(t, "stale days", stale, runBackfill(t, s, o).Stale)
		fixture.Equal(t, "calls", want,
			finalCalls(t, s))
	}
}

func TestRecordsOutsideARunsRangeStillMeetLaterOnes(t *testing.T) {
	monday := time.Date(2026, 3, 9, 23, 30, 0, 0, model.Zone)
	tuesday := call("k", monday.Add(time.Hour))
	amend := call("k", monday.Add(2*time.Hour))
	amend.Correction = "amend"
	amend.CorrectedAt = monday.AddDate(0, 0, 3)
	for _, early := range []model.Record{amend, call("k", monday)} {
		s := fixture.NewSetup(t, 1)
		friday := call("z", monday.AddDate(0, 0, 4))
		days := s.Config.Calendar()
		for _, records := range [][]model.Record{{friday, early}, {tuesday}} {
			span := days.Span(days.Day(records[0].Occurred.UnixNano()))
			runBackfill(t, s, backfill.Options{Input: fixture.InputOf(t, fixture.OneFile(t, records)), Range: span})
		}
		want := model.Final([]model.Record{friday, early, tuesday}).Windows()
		maps.DeleteFunc(want,
			func(key model.Key, _ model.Number) bool { return key.When == monday.UTC().Format(time.RFC3339) })
		fixture.Equal(t, "windows", want, fixture.Windows(t, s, "usage_final"))
	}
}

func TestARetryIsFoundAlthoughTheIndexOfItsOriginalIsDamaged(t *testing.T) {
	s := fixture.NewSetup(t, 1)
	s.Config.Dedup.FinalHorizon *= 100
	dir := t.TempDir()
	recordDay(t, dir, call("k", noon(1)))
	fixture.Backfill(t, s, dir)

	path := fixture.Must(filepath.Glob(filepath.Join(dir, "index", "*", "2026-04-01", "*.index")))(t)[0]
	content := fixture.Must(os.ReadFile(path))(t)
	content[len(content)-1] ^= 1 // of the only identity
	fixture.Check(t, os.WriteFile(path, content, 0o666))

	recordDay(t, dir, call("k", noon(2)))
	fixture.Equal(t, "repeats", int64(1), fixture.Backfill(t, s, dir).Conflict)
}
