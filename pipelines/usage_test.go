package pipelines_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"tallyline/internal/fixture"
	"tallyline/internal/model"
	"tallyline/io/warehouse"
	"tallyline/pipelines"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

var everything = model.Mix{OldRetries: true, Corrections: true}

func equalPeriods(t *testing.T, s pipelines.Setup, want *model.Outcome) {
	t.Helper()
	equal(t, "days", want.Periods(time.DateOnly), must(model.Numbers(t.Context(), s.Warehouse, "usage_daily", "period"))(t))
	equal(t, "months", want.Periods("2006-01"), must(model.Numbers(t.Context(), s.Warehouse, "usage_monthly", "period"))(t))
}

func TestFinalNumbersAreTheModelsInAnyOrderAndFormat(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		history := model.History(random, 1500, everything)
		want, s := model.Final(history), newSetup(t, 1)
		equal(t, "counts", want.Counts, countsOf(backfill(t, s, oneFile(t, history))))
		equal(t, "windows", want.Windows(), windows(t, s, "usage_final"))
		equalPeriods(t, s, want)

		redelivered := slices.Concat(history, history[:len(history)/3])
		s = newSetup(t, 1+random.IntN(4))
		equal(t, "counts with redeliveries", model.Final(redelivered).Counts, countsOf(backfill(t, s, scattered(t, random, redelivered))))
		equal(t, "windows with redeliveries", want.Windows(), windows(t, s, "usage_final"))
	})
}

func TestFastNumbersAreTheModels(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		history := model.History(random, 1500, everything)
		want, s := model.Fast(history), newSetup(t, 1+random.IntN(3))
		equal(t, "counts", want.Counts, countsOf(must(s.Replay(t.Context(), inputOf(t, scattered(t, random, history))))(t)))
		equal(t, "windows", want.Windows(), windows(t, s, "usage_fast"))
		equal(t, "late events", fmt.Sprint(want.Counts.Late), rows(t, s, "SELECT count(*) FROM late_events")[0][0])
		equalPeriods(t, s, want)
	})
}

// Without corrections and old retries, only late events set the two apart.
func TestFastNumbersAreFinalOnesLessTheLateEvents(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		history, s := model.History(random, 1500, model.Mix{}), newSetup(t, 1+random.IntN(3))
		dir := scattered(t, random, history)
		must(s.Replay(t.Context(), inputOf(t, dir)))(t)
		backfill(t, s, dir)
		found := must(s.Reconcile(t.Context(), calendar.Span{}))(t)

		want, fast := map[model.Key]string{}, model.Fast(history).Windows()
		for key, final := range model.Final(history).Windows() {
			if fast[key].Value != final.Value {
				want[key] = fast[key].Value + " " + final.Value + " late"
			}
		}
		got := map[model.Key]string{}
		for _, r := range rows(t, s, "SELECT meter, tenant_id, window_start, dimensions, unit, fast_value, final_value, cause FROM divergence") {
			got[model.Key{Meter: r[0], Tenant: r[1], When: r[2], Dimensions: r[3], Unit: r[4]}] = r[5] + " " + r[6] + " " + r[7]
		}
		equal(t, "divergence", want, got)
		equal(t, "causes", map[string]int64{"late": int64(len(want))}, found.Causes)
	})
}

func TestDayByDayRunsGiveWhatOneRunGives(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		history, s := model.History(random, 600, everything), newSetup(t, 1)
		in, days := inputOf(t, scattered(t, random, history)), s.Config.Calendar()
		first, middle := days.Span(days.Day(model.Start.UnixNano())), model.Start.Add(7*time.Minute).UnixNano()
		var counted int64
		for _, span := range []calendar.Span{days.Span(days.Day(first.To)), {From: middle, To: first.To}, {From: first.From, To: middle}} {
			summary := must(s.Backfill(t.Context(), pipelines.BackfillOptions{Input: in, Range: span}))(t)
			equal(t, "dispositions", summary.Read, summary.Disposed())
			counted += summary.Counted
		}
		equal(t, "counted", model.Final(history).Counts.Counted, counted)
		equal(t, "windows", model.Final(history).Windows(), windows(t, s, "usage_final"))
	})
}

func TestRunsOverAGrowingFolderKeepEveryDayRight(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		history, s := model.History(random, 60, everything), newSetup(t, 1)
		random.Shuffle(len(history), func(i, j int) { history[i], history[j] = history[j], history[i] })
		var paths []string
		for given := len(history) - 16; given <= len(history); given += 2 {
			paths = append(paths, oneFile(t, history[min(len(paths), 1)*(given-2):given]))
			backfill(t, s, paths...)
			equal(t, fmt.Sprint("windows after ", len(paths), " files"), model.Final(history[:given]).Windows(), windows(t, s, "usage_final"))
		}
	})
}

func TestTiesBreakOnContentAndNotOnOrderOrFormat(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		var history []model.Record
		for i := range 200 {
			for _, quantity := range []string{"1", "20", "300.5"} {
				history = append(history, model.Record{
					Type: "work", Tenant: "a", Key: fmt.Sprint(i), Occurred: model.Start, Arrival: model.Start, Quantity: quantity, Status: "200",
				})
			}
		}
		first, second := newSetup(t, 1), newSetup(t, 2)
		equal(t, "counts", model.Counts{Read: 600, Counted: 200, Conflict: 400}, countsOf(backfill(t, first, oneFile(t, history))))
		backfill(t, second, scattered(t, random, history))
		equal(t, "windows", windows(t, first, "usage_final"), windows(t, second, "usage_final"))
	})
}

// Enough events for parked parcels, several piles, shared buckets and a full combiner.
func TestALargeHistory(t *testing.T) {
	random := fixture.Random()
	history := model.History(random, 120_000, everything)
	for i := range history {
		if history[i].User != "" {
			history[i].User += history[i].Key
		}
	}
	path, s := oneFile(t, history), newSetup(t, 1)
	final, fast := model.Final(history), model.Fast(history)
	equal(t, "final counts", final.Counts, countsOf(backfill(t, s, path)))
	equal(t, "final windows", final.Windows(), windows(t, s, "usage_final"))
	equal(t, "fast counts", fast.Counts, countsOf(must(s.Replay(t.Context(), inputOf(t, path)))(t)))
	equal(t, "fast windows", fast.Windows(), windows(t, s, "usage_fast"))
}

func TestNoOpenWindowIsClaimed(t *testing.T) {
	s, now := newSetup(t, 1), model.Start.Add(5*time.Minute+30*time.Second)
	s.Now = func() time.Time { return now }
	var history []model.Record
	for minute := range 5 {
		at := model.Start.Add(time.Duration(minute) * time.Minute)
		history = append(history, model.Record{Type: "call", Tenant: "a", Key: fmt.Sprint(minute), Occurred: at, Arrival: at, Status: "200"})
	}
	path := oneFile(t, history)
	must(s.Replay(t.Context(), inputOf(t, path)))(t)
	// With two minutes of lateness, the windows of minutes 0, 1 and 2 have closed.
	summary := backfill(t, s, path)
	equal(t, "counted and out of range", [2]int64{3, 2}, [2]int64{summary.Counted, summary.OutOfRange})
	const sources = "SELECT source, sum(value) FROM usage GROUP BY source ORDER BY source"
	equal(t, "sources", [][]string{{"fast", "2"}, {"final", "3"}}, rows(t, s, sources))

	now = now.Add(time.Hour)
	backfill(t, s, path)
	equal(t, "sources an hour later", [][]string{{"final", "5"}}, rows(t, s, sources))
}

// writesTwice publishes each file of a stream's rows a second time, as a retried bundle would.
type writesTwice struct {
	warehouse.Warehouse
	warehouse.Writer
}

func (w writesTwice) Lock(ctx context.Context, kind string, s warehouse.Settings, waiting func(string)) (_ warehouse.Writer, err error) {
	w.Writer, err = w.Warehouse.Lock(ctx, kind, s, waiting)
	return w, err
}

func (w writesTwice) Publish(ctx context.Context, files []tally.Output, ledger *tables.Ledger) error {
	for _, file := range slices.Clone(files) {
		again := tally.Output{Table: file.Table, Path: file.Path + "-again.parquet"}
		if err := os.Link(file.Path, again.Path); err != nil {
			return err
		}
		files = append(files, again)
	}
	return w.Writer.Publish(ctx, files, ledger)
}

func TestARetriedWriteIsOneLogicalRow(t *testing.T) {
	history, s := model.History(fixture.Random(), 500, everything), newSetup(t, 1)
	once := newSetup(t, 1)
	s.Warehouse = writesTwice{Warehouse: s.Warehouse}
	in := inputOf(t, oneFile(t, history))
	must(s.Replay(t.Context(), in))(t)
	must(once.Replay(t.Context(), in))(t)
	equal(t, "windows", model.Fast(history).Windows(), windows(t, s, "usage_fast"))
	const others = "SELECT (SELECT count(*) FROM rejects), (SELECT count(*) FROM late_events), (SELECT count(*) FROM usage_members)"
	equal(t, "other views", rows(t, once, others), rows(t, s, others))
}
