package backfill_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"tallyline/internal/backfill"
	"tallyline/internal/reconcile"
	"tallyline/internal/run"
	"tallyline/internal/stream"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

func equalPeriods(t *testing.T, s run.Setup, want *model.Outcome) {
	t.Helper()
	fixture.Equal(t, "days", want.Periods(time.DateOnly),
		fixture.Must(model.Numbers(t.Context(), s.Warehouse, "usage_daily", "period"))(t))
	fixture.Equal(t, "months", want.Periods("2006-01"),
		fixture.Must(model.Numbers(t.Context(), s.Warehouse, "usage_monthly", "period"))(t))
}

func TestFinalNumbersAreTheModelsInAnyOrderAndFormat(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		history := model.History(random, 1500, fixture.Everything)
		want := model.Final(history)
		s := fixture.NewSetup(t, 1)
		fixture.Equal(t, "counts", want.Counts, fixture.CountsOf(fixture.Backfill(t, s, fixture.OneFile(t, history))))
		fixture.Equal(t, "windows", want.Windows(), fixture.Windows(t, s, "usage_final"))
		equalPeriods(t, s, want)

		redelivered := slices.Concat(history, history[:len(history)/3])
		s = fixture.NewSetup(t, 1+random.IntN(4))
		fixture.Equal(t, "counts with redeliveries", model.Final(redelivered).Counts,
			fixture.CountsOf(fixture.Backfill(t, s, fixture.Scattered(t, random, redelivered))))
		fixture.Equal(t, "windows with redeliveries", want.Windows(), fixture.Windows(t, s, "usage_final"))
	})
}

func TestFastNumbersAreTheModels(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		history := model.History(random, 1500, fixture.Everything)
		want := model.Fast(history)
		s := fixture.NewSetup(t, 1+random.IntN(3))
		summary := replay(t, s, fixture.Scattered(t, random, history))
		fixture.Equal(t, "counts", want.Counts, fixture.CountsOf(summary))
		fixture.Equal(t, "windows", want.Windows(), fixture.Windows(t, s, "usage_fast"))
		fixture.Equal(t, "late events", fmt.Sprint(want.Counts.Late),
			fixture.Rows(t, s, "SELECT count(*) FROM late_events")[0][0])
		equalPeriods(t, s, want)
	})
}

// Without corrections and old retries, only late events set the two apart.
func TestFastNumbersAreFinalOnesLessTheLateEvents(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		history := model.History(random, 1500, model.Mix{})
		s := fixture.NewSetup(t, 1+random.IntN(3))
		dir := fixture.Scattered(t, random, history)
		replay(t, s, dir)
		fixture.Backfill(t, s, dir)
		found := fixture.Must(reconcile.Run(t.Context(), s, calendar.Span{}))(t)

		want := map[model.Key]string{}
		fast := model.Fast(history).Windows()
		for key, final := range model.Final(history).Windows() {
			if fast[key].Value != final.Value {
				want[key] = fast[key].Value + " " + final.Value + " late"
			}
		}
		got := map[model.Key]string{}
		const divergence = `SELECT meter, tenant_id, window_start, dimensions, unit, fast_value, final_value, cause
			FROM divergence`
		for _, r := range fixture.Rows(t, s, divergence) {
			key := model.Key{Meter: r[0], Tenant: r[1], When: r[2], Dimensions: r[3], Unit: r[4]}
			got[key] = r[5] + " " + r[6] + " " + r[7]
		}
		fixture.Equal(t, "divergence", want, got)
		fixture.Equal(t, "causes", map[string]int64{"late": int64(len(want))}, found.Causes)
	})
}

func TestDayByDayRunsGiveWhatOneRunGives(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		history := model.History(random, 600, fixture.Everything)
		s := fixture.NewSetup(t, 1)
		in := fixture.InputOf(t, fixture.Scattered(t, random, history))
		days := s.Config.Calendar()
		first := days.Span(days.Day(model.Start.UnixNano()))
		middle := model.Start.Add(7 * time.Minute).UnixNano()
		var counted int64
		second := days.Span(days.Day(first.To))
		for _, span := range []calendar.Span{second, {From: middle, To: first.To}, {From: first.From, To: middle}} {
			summary := runBackfill(t, s, backfill.Options{Input: in, Range: span})
			fixture.Equal(t, "dispositions", summary.Read, summary.Disposed())
			counted += summary.Counted
		}
		fixture.Equal(t, "counted", model.Final(history).Counts.Counted, counted)
		fixture.Equal(t, "windows", model.Final(history).Windows(), fixture.Windows(t, s, "usage_final"))
	})
}

func TestRunsOverAGrowingFolderKeepEveryDayRight(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		history := model.History(random, 60, fixture.Everything)
		s := fixture.NewSetup(t, 1)
		random.Shuffle(len(history), func(i, j int) { history[i], history[j] = history[j], history[i] })
		var paths []string
		for given := len(history) - 16; given <= len(history); given += 2 {
			paths = append(paths, fixture.OneFile(t, history[min(len(paths), 1)*(given-2):given]))
			fixture.Backfill(t, s, paths...)
			fixture.Equal(t, fmt.Sprint("windows after ", len(paths), " files"),
				model.Final(history[:given]).Windows(), fixture.Windows(t, s, "usage_final"))
		}
	})
}

func TestTiesBreakOnContentAndNotOnOrderOrFormat(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		var history []model.Record
		for i := range 200 {
			for _, quantity := range []string{"1", "20", "300.5"} {
				history = append(history, model.Record{
					Type:     "work",
					Tenant:   "a",
					Key:      fmt.Sprint(i),
					Occurred: model.Start,
					Arrival:  model.Start,
					Quantity: quantity,
					Status:   "200",
				})
			}
		}
		first := fixture.NewSetup(t, 1)
		second := fixture.NewSetup(t, 2)
		fixture.Equal(t, "counts", model.Counts{Read: 600, Counted: 200, Conflict: 400},
			fixture.CountsOf(fixture.Backfill(t, first, fixture.OneFile(t, history))))
		fixture.Backfill(t, second, fixture.Scattered(t, random, history))
		fixture.Equal(t, "windows", fixture.Windows(t, first, "usage_final"), fixture.Windows(t, second, "usage_final"))
	})
}

// Enough events for parked parcels, several piles, shared buckets and a full combiner.
func TestALargeHistory(t *testing.T) {
	random := fixture.Random()
	history := model.History(random, 120_000, fixture.Everything)
	for i := range history {
		if history[i].User != "" {
			history[i].User += history[i].Key
		}
	}
	path := fixture.OneFile(t, history)
	s := fixture.NewSetup(t, 1)
	final := model.Final(history)
	fast := model.Fast(history)
	fixture.Equal(t, "final counts", final.Counts, fixture.CountsOf(fixture.Backfill(t, s, path)))
	fixture.Equal(t, "final windows", final.Windows(), fixture.Windows(t, s, "usage_final"))
	fixture.Equal(t, "fast counts", fast.Counts,
		fixture.CountsOf(replay(t, s, path)))
	fixture.Equal(t, "fast windows", fast.Windows(), fixture.Windows(t, s, "usage_fast"))
}

func TestNoOpenWindowIsClaimed(t *testing.T) {
	s := fixture.NewSetup(t, 1)
	now := model.Start.Add(5*time.Minute + 30*time.Second)
	s.Now = func() time.Time { return now }
	var history []model.Record
	for minute := range 5 {
		at := model.Start.Add(time.Duration(minute) * time.Minute)
		history = append(history, call(fmt.Sprint(minute), at))
	}
	path := fixture.OneFile(t, history)
	replay(t, s, path)
	// With two minutes of lateness, the windows of minutes 0, 1 and 2 have closed.
	summary := fixture.Backfill(t, s, path)
	fixture.Equal(t, "counted and out of range", [2]int64{3, 2}, [2]int64{summary.Counted, summary.OutOfRange})
	const sources = "SELECT source, sum(value) FROM usage WHERE meter = 'calls' GROUP BY source ORDER BY source"
	fixture.Equal(t, "sources", [][]string{{"fast", "2"}, {"final", "3"}}, fixture.Rows(t, s, sources))

	now = now.Add(time.Hour)
	fixture.Backfill(t, s, path)
	fixture.Equal(t, "sources an hour later", [][]string{{"final", "5"}}, fixture.Rows(t, s, sources))
}

// writesTwice publishes each file of a stream's rows a second time, as a retried bundle would.
type writesTwice struct {
	warehouse.Warehouse
	warehouse.Writer
}

func (w writesTwice) Lock(
	ctx context.Context, kind string, s warehouse.Settings, waiting func(string),
) (_ warehouse.Writer, err error) {
	w.Writer, err = w.Warehouse.Lock(ctx, kind, s, waiting)
	return w, err
}

func (w writesTwice) Publish(ctx context.Context, files []tally.Output, catalog *tables.Catalog) error {
	for _, file := range slices.Clone(files) {
		again := tally.Output{Table: file.Table, Path: file.Path + "-again.parquet"}
		if err := os.Link(file.Path, again.Path); err != nil {
			return err
		}
		files = append(files, again)
	}
	return w.Writer.Publish(ctx, files, catalog)
}

func TestARetriedWriteIsOneLogicalRow(t *testing.T) {
	history := model.History(fixture.Random(), 500, fixture.Everything)
	s := fixture.NewSetup(t, 1)
	once := fixture.NewSetup(t, 1)
	s.Warehouse = writesTwice{Warehouse: s.Warehouse}
	in := fixture.InputOf(t, fixture.OneFile(t, history))
	fixture.Must(stream.Replay(t.Context(), s, in))(t)
	fixture.Must(stream.Replay(t.Context(), once, in))(t)
	fixture.Equal(t, "windows", model.Fast(history).Windows(), fixture.Windows(t, s, "usage_fast"))
	const others = "SELECT (SELECT count(*) FROM rejects), (SELECT count(*) FROM late_events), " +
		"(SELECT count(*) FROM usage_members)"
	fixture.Equal(t, "other views", fixture.Rows(t, once, others), fixture.Rows(t, s, others))
}
