package conformance

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

func commitsAreWholeAndSingle(h *House) {
	const total = "SELECT COUNT(*), SUM(value) FROM usage_final"
	w := h.Lock(tables.Backfill)
	rows := []tables.Usage{Usage("b1", "a", Noon, "1.5", 1), Usage("b1", "b", Noon, "2", 1)}
	first := Claiming(tables.Backfill, 1, rows...)
	first.Runs[0].Error = new("it's \"odd\"\n")
	first.Sources = []tables.Source{{RunID: "b1", Source: `C:\客户`, Digest: "d"}}
	first.Runs = append(first.Runs, tables.Run{RunID: "b0", Kind: tables.Backfill, State: tables.Failed})
	publishFirst := func() error {
		files := []tally.Output{File(h, w, tables.FinalRows, rows[0]), File(h, w, tables.FinalRows, rows[1])}
		return w.Publish(h.Context(), files, first)
	}
	h.Check(publishFirst())
	h.Expect(total, "2 3.5")

	// The same run goes on under another state.
	stopped := tables.Run{RunID: "b1", Kind: tables.Backfill, Revision: 1, State: tables.Stopped}
	later := &tables.Catalog{Runs: []tables.Run{stopped}}
	h.Publish(w, later, File(h, w, tables.FinalRows, Usage("b1", "c", Noon, "4", 1)))
	_ = publishFirst() // a warehouse may refuse a repeat, or ignore it
	h.Check(w.Close())

	w = h.Lock(tables.Backfill)
	replacement := Usage("b2", "a", Noon, "100", 1)
	missing := tally.Output{Table: tables.RejectRows.Name, Path: filepath.Join(w.Staging(), "missing.parquet")}
	files := []tally.Output{File(h, w, tables.FinalRows, replacement), missing}
	err := w.Publish(h.Context(), files, Claiming(tables.Backfill, 2, replacement))
	h.Refuses(err, "missing.parquet")
	h.Expect("SELECT COUNT(*), SUM(value) FROM final_rows", "3 7.5")
	h.Expect(total, "3 7.5")

	got, err := w.Catalog(h.Context())
	h.Check(err)
	first.Runs = append(first.Runs, later.Runs...)
	byState := cmpopts.SortSlices(func(a, b tables.Run) bool { return a.State < b.State })
	if diff := cmp.Diff(first, got, byState); diff != "" {
		h.Errorf("the catalog (-want +got):\n%s", diff)
	}
}

func firstNumbersFixTheSettings(h *House) {
	_, err := h.Warehouse.Read(h.Context())
	h.Refuses(err, "there is no warehouse at")

	hourly := Settings
	hourly.Window = time.Hour
	other, err := h.Warehouse.Lock(h.Context(), tables.Stream, hourly, func(string) {})
	h.Check(err)
	defer other.Close()
	h.Publish(other, RunIn("s1", tables.Failed))
	h.Check(h.Backfill(h.Lock(tables.Backfill), 1, Usage("b1", "a", Noon, "1", 1)))
	h.Expect("SELECT window_end FROM usage_final", "2026-03-12T12:01:00Z")

	publishErr := other.Publish(h.Context(), nil, RunIn("s2", tables.Running))
	_, lockErr := h.Warehouse.Lock(h.Context(), tables.Reconcile, hourly, func(string) {})
	for _, err := range []error{publishErr, lockErr} {
		if mismatch, ok := errors.AsType[*warehouse.MismatchError](err); !ok || mismatch.Has != Settings {
			h.Errorf("another window got %v", err)
		}
	}
}

func oneWriterOfAKind(h *House) {
	first := h.Lock(tables.Backfill)
	h.Lock(tables.Stream)
	leftover := filepath.Join(first.Staging(), "leftover")
	h.Check(os.WriteFile(leftover, nil, 0o666))

	ctx, cancel := context.WithCancel(h.Context())
	defer cancel()
	_, err := h.Warehouse.Lock(ctx, tables.Backfill, Settings, func(string) { cancel() })
	if !errors.Is(err, context.Canceled) {
		h.Fatalf("a writer that gave up waiting got %v", err)
	}

	holder := ""
	second, err := h.Warehouse.Lock(h.Context(), tables.Backfill, Settings, func(name string) {
		holder = name
		h.Check(h.Backfill(first, 1, Usage("b1", "a", Noon, "1", 1)))
		h.Check(first.Close())
	})
	h.Check(err)
	defer second.Close()
	if !strings.HasPrefix(holder, "a backfill (process ") {
		h.Errorf("the holder is %q", holder)
	}
	catalog, err := second.Catalog(h.Context())
	h.Check(err)
	if len(catalog.Runs) != 1 {
		h.Errorf("the second writer sees the runs %v", catalog.Runs)
	}
	if _, err := os.Stat(leftover); err == nil {
		h.Error("the first writer's staging folder is still there")
	}
}

func appendsRepeatAndCompact(h *House) {
	const fast = "SELECT tenant_id, value, events FROM usage_fast ORDER BY 1"
	w := h.Lock(tables.Stream)
	now := time.Now().Truncate(time.Minute)
	running := tables.Run{RunID: "s1", Kind: tables.Stream, Revision: 1, State: tables.Running}
	h.Publish(w, &tables.Catalog{Runs: []tables.Run{running}, Progress: []tables.Progress{{RunID: "s1"}}})

	// A backfill's rejects have no key, and are no repeats of each other.
	b := h.Lock(tables.Backfill)
	final := Usage("b1", "a", Noon, "1", 1)
	rejects := File(h, b, tables.RejectRows,
		tables.Reject{RunID: "b1", Source: "x"},
		tables.Reject{RunID: "b1", Source: "y"})
	h.Publish(b, Claiming(tables.Backfill, 1, final), rejects)

	worker := At(h.T, h.Warehouse.Location())
	for _, events := range []int64{1, 2, 2, 5, 3, 4, 9, 9, 7} {
		AppendRows(worker, tables.FastRows,
			Usage("s1", "a", now, "-0.000000000000000001", events),
			Usage("s1", "b", now, "3", 10-events))
	}
	// BigQuery does not stream into a partition this old.
	longAgo := time.Date(2001, 2, 3, 0, 0, 0, 0, time.UTC)
	AppendRows(worker, tables.FastRows, Usage("s1", "c", longAgo, "7", 1))
	late := tables.Late{RunID: "s1", Day: days.Day(now.UnixNano()), OccurredAt: micros(Noon) + 1, Missed: true}
	AppendRows(worker, tables.LateRows, late)
	want := []string{"a -0.000000000000000001 9", "b 3 9", "c 7 1"}
	h.Expect(fast, want...)
	h.Expect("SELECT occurred_at, missed FROM late_events", "2026-03-12T12:00:00.000001Z true")

	h.Check(w.Compact(h.Context()))
	h.Expect(fast, want...)
	// Of three series, one has its newest row twice.
	h.Expect("SELECT COUNT(*) <= 4, (SELECT COUNT(*) FROM reject_rows) FROM fast_rows", "true 2")
}
