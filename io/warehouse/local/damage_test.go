//go:build unix && cgo

package local_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"tallyline/internal/testkit/conformance"
	"tallyline/internal/testkit/model"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

func glob(h *conformance.House, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(h.Warehouse.Location(), pattern))
	h.Check(err)
	return paths
}

// flipBit damages the first page of a Parquet file.
func flipBit(h *conformance.House, path string) {
	const at = 40
	content, err := os.ReadFile(path)
	h.Check(err)
	content[at] ^= 1
	h.Check(os.WriteFile(path, content, 0o666))
}

func refusesQuery(h *conformance.House, sql, words string) {
	h.Helper()
	_, err := model.Rows(h.Context(), h.Warehouse, sql)
	h.Refuses(err, words)
}

func expectFaults(h *conformance.House, want int) {
	h.Helper()
	verdict, err := h.Warehouse.Verify(h.Context())
	h.Check(err)
	if len(verdict.Faults) != want {
		h.Fatalf("got the faults %v, want %d", verdict.Faults, want)
	}
}

func acceptLoss(h *conformance.House) ([]*warehouse.Fault, error) {
	return h.Warehouse.(warehouse.Mendable).AcceptLoss(h.Context(), func(*warehouse.Fault) error { return nil })
}

func TestMergingHidesNoDamage(t *testing.T) {
	h := conformance.At(t, t.TempDir())
	w := h.Lock(tables.Stream)
	h.Publish(w, conformance.RunIn("s1", tables.Running))
	for tenant := range 9 {
		row := conformance.Usage("s1", fmt.Sprint(tenant), conformance.Noon, "1", 1)
		conformance.AppendRows(h, tables.FastRows, row)
	}
	damaged := glob(h, "live/fast_rows/*")[0]
	flipBit(h, damaged)
	h.Check(w.Compact(t.Context()))
	refusesQuery(h, "SELECT SUM(value) FROM usage_fast", damaged)

	accepted, err := acceptLoss(h)
	if err != nil || len(accepted) != 1 {
		t.Fatal(accepted, err)
	}
	h.Expect("SELECT SUM(value) FROM usage_fast", "8")
}

func TestTheLossOfSettledRowsCannotBeAccepted(t *testing.T) {
	h := conformance.At(t, t.TempDir())
	w := h.Lock(tables.Settle)
	run := tables.Run{RunID: "settle-1", Kind: tables.Settle, State: tables.Running}
	h.Publish(w, &tables.Catalog{Runs: []tables.Run{run}})
	conformance.AppendRows(h, tables.EntryRows, tables.Entry{RunID: run.RunID, Segment: 1})
	h.Check(w.Advance(t.Context(), tables.Progress{RunID: run.RunID, Segment: 1}))
	h.Check(os.RemoveAll(glob(h, "live/entry_rows")[0]))
	h.Check(os.RemoveAll(glob(h, "live/progress")[0]))

	_, err := acceptLoss(h)
	h.Check(err)
	expectFaults(h, 2)
	_, err = w.Catalog(t.Context())
	h.Refuses(err, "entry_rows")

	h.Check(os.RemoveAll(glob(h, "live")[0]))
	_, err = acceptLoss(h)
	h.Refuses(err, "lost the rows of settle")
}

func TestLostListsAreMadeAgainOnlyOfWholeCommits(t *testing.T) {
	h := conformance.At(t, t.TempDir())
	h.Check(h.Backfill(h.Lock(tables.Backfill), 1, conformance.Usage("b1", "a", conformance.Noon, "1", 1)))
	acceptLossOf := func(patterns ...string) error {
		for _, pattern := range patterns {
			h.Check(os.Remove(glob(h, pattern)[0]))
		}
		_, err := acceptLoss(h)
		return err
	}
	h.Check(acceptLossOf("commits/*/list.json"))
	h.Check(acceptLossOf("commits/*/list.json", "commits/list.json", "live/list.json"))
	h.Expect("SELECT value FROM usage_final", "1")
	h.Refuses(acceptLossOf("commits/*/list.json", "commits/*/final_rows/*"), "lost more than its list")
}

func TestExpiredDetailIsNoLossButOtherDetailIs(t *testing.T) {
	h := conformance.At(t, t.TempDir())
	w := h.Lock(tables.Backfill)
	files := []tally.Output{
		conformance.File(h, w, tables.FinalDetail, tables.Detail{ExpiresOn: 10}),
		conformance.File(h, w, tables.FinalDetail, tables.Detail{ExpiresOn: 11}),
	}
	h.Publish(w, conformance.RunIn("b1", tables.Published), files...)
	h.Check(w.Expire(t.Context(), 10))
	left := glob(h, "commits/*/final_detail/*")
	if len(left) != 1 {
		t.Fatalf("%v are left", left)
	}
	expectFaults(h, 0)
	h.Check(os.Remove(left[0]))
	expectFaults(h, 1)
}

func TestAReaderOfSomeDaysDoesWithoutOthers(t *testing.T) {
	h := conformance.At(t, t.TempDir())
	w := h.Lock(tables.Backfill)
	later := conformance.Usage("b2", "a", conformance.Noon.AddDate(0, 0, 1), "2", 1)
	h.Check(h.Backfill(w, 1, conformance.Usage("b1", "a", conformance.Noon, "1", 1)))
	h.Check(h.Backfill(w, 2, later))
	h.Check(os.Remove(glob(h, "commits/b1*/final_rows/*")[0]))
	whole, err := h.Warehouse.Read(t.Context())
	h.Check(err)
	defer whole.Close()
	within := func(first calendar.Day) warehouse.Reader {
		reader, err := warehouse.Within(t.Context(), whole, first, later.Day)
		h.Check(err)
		t.Cleanup(func() { h.Check(reader.Close()) })
		return reader
	}
	expect(h, within(later.Day), "SELECT value FROM usage_final", "2")
	_, err = warehouse.One(t.Context(), within(later.Day-1), "SELECT value FROM usage_final")
	h.Refuses(err, "it is missing")
	refusesQuery(h, "FROM query_table('usage_' || 'final')", "it is missing")
	refusesQuery(h, "FROM USAGE_FINAL", "it is missing")
}

func TestACommitCountsOnceWhetherOrNotItIsListedYet(t *testing.T) {
	h := conformance.At(t, t.TempDir())
	w := h.Lock(tables.Backfill)
	list := glob(h, "commits/list.json")[0]
	before, err := os.ReadFile(list)
	h.Check(err)
	h.Check(h.Backfill(w, 1, conformance.Usage("b1", "a", conformance.Noon, "1", 1)))
	h.Check(os.WriteFile(list, before, 0o666)) // as after a crash
	h.Expect("SELECT value FROM usage_final", "1")

	commit := glob(h, "commits/b1*")[0]
	h.Check(os.CopyFS(commit+".bak", os.DirFS(commit)))
	refusesQuery(h, "SELECT value FROM usage_final", "if it is a copy")
	h.Check(os.RemoveAll(commit + ".bak"))

	h.Publish(w, conformance.RunIn("b2", tables.Failed))
	h.Check(os.RemoveAll(commit))
	refusesQuery(h, "SELECT value FROM usage_final", "this commit is missing")
}

func TestFilesThatLackAColumnReadAndMerge(t *testing.T) {
	type earlier struct {
		RunID string `parquet:"run_id"`
	}
	narrow := tables.Table[earlier]{Name: tables.LateRows.Name}
	h := conformance.At(t, t.TempDir())
	w := h.Lock(tables.Stream)
	h.Publish(w, conformance.RunIn("s1", tables.Running))
	for range 8 {
		conformance.AppendRows(h, narrow, earlier{"s1"})
	}
	h.Check(w.Compact(t.Context()))
	conformance.AppendRows(h, narrow, earlier{"s2"})
	conformance.AppendRows(h, tables.LateRows, tables.Late{RunID: "s3", TenantID: "a"})
	h.Expect("SELECT run_id, COALESCE(tenant_id, 'none') FROM late_rows ORDER BY 1", "s1 none", "s2 none", "s3 a")
}

func TestANewWarehouseIsPrivate(t *testing.T) {
	empty := t.TempDir()
	if err := os.Chmod(empty, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{empty, filepath.Join(t.TempDir(), "new")} {
		h := conformance.At(t, dir)
		h.Lock(tables.Backfill)
		info, err := os.Stat(dir)
		h.Check(err)
		if info.Mode().Perm() != 0o700 {
			t.Errorf("%s has the mode %s", dir, info.Mode())
		}
	}
}

func firstRelease(t *testing.T) *conformance.House {
	h := conformance.At(t, t.TempDir())
	h.Check(os.CopyFS(h.Warehouse.Location(), os.DirFS("../../../testdata/format-1/site/warehouse")))
	return h
}

// migrate is what any writer does first.
func migrate(h *conformance.House) { h.Check(h.Lock(tables.Backfill).Close()) }

func TestMigrationKeepsAllRowsWhereverItIsBrokenOff(t *testing.T) {
	var counts string
	for _, table := range tables.All() {
		counts += fmt.Sprintf("(SELECT COUNT(*) FROM %s), ", table.Name)
	}
	counts = "SELECT " + counts + "(SELECT SUM(amount) FROM statement_lines)"
	h := firstRelease(t)
	want := h.Rows(counts)
	if lists := glob(h, "*/list.json"); len(lists) > 0 {
		t.Fatalf("a reader wrote %v", lists)
	}
	settings := glob(h, "tallyline.json")[0]
	unmigrated, err := os.ReadFile(settings)
	h.Check(err)
	migrate(h)
	h.Expect(counts, want...)

	// A crash leaves some lists, and the old format. The earlier release may then go on writing.
	h.Check(os.WriteFile(settings, unmigrated, 0o666))
	h.Check(os.Remove(glob(h, "commits/*/list.json")[3]))
	h.Expect(counts, want...)
	live := filepath.Join(h.Warehouse.Location(), "live")
	_, err = rowfile.Write(live, tables.LateRows, []tables.Late{{RunID: "since"}})
	h.Check(err)
	migrate(h)
	expectFaults(h, 0)
	h.Expect("SELECT COUNT(*) FROM late_rows WHERE run_id = 'since'", "1")

	h.Check(os.Remove(glob(h, "live/entry_rows/*")[0]))
	refusesQuery(h, "FROM allocations", "it is missing")
}

func TestMigrationLeavesOutMergedFiles(t *testing.T) {
	h := firstRelease(t)
	const entries = "SELECT COUNT(*) FROM entry_rows"
	want := h.Rows(entries)
	merged := glob(h, "live/entry_rows/*")[0]
	h.Check(os.Link(merged, filepath.Join(filepath.Dir(merged), "part.parquet")))
	h.Check(os.WriteFile(merged+".replaces", []byte("part.parquet\n"), 0o666))
	h.Expect(entries, want...)
	h.Check(h.Lock(tables.Stream).Compact(t.Context()))
	h.Expect(entries, want...)
	if left := glob(h, "live/entry_rows/*"); len(left) != 1 {
		t.Errorf("%v are left", left)
	}
}

func TestMigrationVouchesForNoDamagedFile(t *testing.T) {
	h := firstRelease(t)
	damaged := glob(h, "commits/backfill*/final_rows/*")[0]
	flipBit(h, damaged)
	expectFaults(h, 1)
	migrate(h)
	refusesQuery(h, "FROM usage_final", damaged)
	days, err := h.Warehouse.(warehouse.Mendable).DamagedDays(t.Context())
	if err != nil || len(days) == 0 {
		t.Error(days, err)
	}
}

func TestMigrationRefusesWhileAnEarlierWriterRuns(t *testing.T) {
	h := firstRelease(t)
	h.Check(os.Mkdir(filepath.Join(h.Warehouse.Location(), "locks"), 0o777))
	stream := flock.New(filepath.Join(h.Warehouse.Location(), "locks", tables.Stream))
	h.Check(stream.Lock())
	_, err := h.Warehouse.Lock(t.Context(), tables.Backfill, conformance.Settings, nil)
	h.Refuses(err, "a stream of an earlier release")
	h.Check(stream.Close())
	migrate(h)
}
