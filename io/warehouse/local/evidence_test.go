//go:build unix && cgo

package local_test

import (
	"os"
	"path/filepath"
	"testing"

	"tallyline/internal/testkit/conformance"
	"tallyline/schemas/tables"
)

// takeAway moves a file or a folder out of the warehouse, and returns what puts it back.
func takeAway(h *conformance.House, pattern string) (restore func()) {
	path := glob(h, pattern)[0]
	away := filepath.Join(h.TempDir(), "away")
	h.Check(os.Rename(path, away))
	return func() { h.Check(os.Rename(away, path)) }
}

// nextWriter does what a writer does before its work.
func nextWriter(h *conformance.House) {
	w := h.Lock(tables.Backfill)
	_, err := w.Catalog(h.Context())
	h.Check(err)
	h.Check(w.Close())
}

func TestAFileLostBeforeMigrationIsRefusedUntilItIsBack(t *testing.T) {
	for lost, view := range map[string]string{
		"commits/backfill*/final_rows/*":       "usage_final",
		"commits/backfill*/final_rows":         "usage_final",
		"commits/backfill*/final_members":      "usage_members",
		"commits/backfill*/claims":             "usage_final",
		"commits/backfill*/day_sources":        "rejects",
		"commits/backfill*/run_log":            "runs",
		"commits/close*/statement_rows/*":      "statement_lines",
		"commits/close*/statement_rows":        "statement_lines",
		"commits/close*/closings":              "closings",
		"commits/settle-000001*/document_rows": "document_versions",
		"commits/settle-000001*/bill_rows/*":   "bill_status",
		"live/entry_rows/*":                    "allocations",
	} {
		t.Run(lost, func(t *testing.T) {
			h := firstRelease(t)
			count := "SELECT COUNT(*) FROM " + view
			want := h.Rows(count)
			restore := takeAway(h, lost)
			refusesQuery(h, count, "is missing")
			migrate(h)
			refusesQuery(h, count, "is missing")
			expectFaults(h, 1)

			restore()
			h.Expect(count, want...)
			nextWriter(h)
			h.Expect(count, want...)
			expectFaults(h, 0)
		})
	}
}

func TestMigrationRefusesAGapInRevisions(t *testing.T) {
	for _, lost := range []string{"settle-000001-*", "backfill-000001-*"} {
		h := firstRelease(t)
		restore := takeAway(h, "commits/"+lost)
		refusesQuery(h, "FROM runs", lost+": this commit is missing")
		_, err := h.Warehouse.Lock(t.Context(), tables.Backfill, conformance.Settings, nil)
		h.Refuses(err, lost+": this commit is missing")
		restore()
		migrate(h)
		expectFaults(h, 0)
	}
}

func TestAFileDamagedBeforeMigrationCountsOnceItIsRestored(t *testing.T) {
	const total = "SELECT SUM(amount) FROM statement_lines"
	h := firstRelease(t)
	path := glob(h, "commits/close*/statement_rows/*")[0]
	flipBit(h, path)
	migrate(h)
	refusesQuery(h, total, "damaged before it was listed")

	flipBit(h, path)
	expectFaults(h, 0)
	h.Expect(total, "52")

	// From then on it has a checksum and a spare, and its commit's digest allows for it.
	nextWriter(h)
	flipBit(h, path)
	refusesQuery(h, total, "its content has changed")
	nextWriter(h)
	h.Check(os.Remove(glob(h, "commits/close*/list.json")[0]))
	_, err := acceptLoss(h)
	h.Check(err)
	h.Expect(total, "52")
}

func TestAWarehouseIsCheckedBeforeItsMigrationToo(t *testing.T) {
	h := firstRelease(t)
	damaged := glob(h, "commits/backfill*/final_rows/*")[0]
	flipBit(h, damaged)
	refusesQuery(h, "SELECT SUM(value) FROM usage_final", damaged+": it cannot be read")
}

// Two meters count each event here, so after the loss of one day of three the rows still hold more
// events than the run counted. A day with records and no rows is a loss only if events are left over.
func TestADayWithoutRowsIsLostOnlyIfTheCountsAllowIt(t *testing.T) {
	for counted, wantFaults := range map[int64]int{2: 0, 3: 1} {
		h := conformance.At(t, t.TempDir())
		w := h.Lock(tables.Backfill)
		var rows []tables.Usage
		for day := range 3 {
			row := conformance.Usage("b1", "a", conformance.Noon.AddDate(0, 0, day), "1", 1)
			other := row
			other.Meter = "other"
			rows = append(rows, row, other)
		}
		catalog := conformance.Claiming(tables.Backfill, 1, rows...)
		catalog.Runs[0].Counted = counted
		for _, row := range rows {
			catalog.DaySources = append(catalog.DaySources, tables.DaySource{RunID: "b1", Day: row.Day})
		}
		twoDays := conformance.File(h, w, tables.FinalRows, rows[:4]...)
		h.Publish(w, catalog, twoDays)
		h.Check(w.Close())
		firstFormat := `{"format_version":1,"window_nanoseconds":60000000000,"timezone":"UTC"}`
		h.Check(os.WriteFile(glob(h, "tallyline.json")[0], []byte(firstFormat), 0o666))
		migrate(h)
		expectFaults(h, wantFaults)
	}
}

func TestAcceptingTheLossOfTheListOfCommitsGivesUpNoCommit(t *testing.T) {
	h := firstRelease(t)
	migrate(h)
	takeAway(h, "commits/list.json")
	restoreClose := takeAway(h, "commits/close*")
	_, err := acceptLoss(h)
	h.Check(err)
	refusesQuery(h, "FROM statement_lines", "close-000002-7zri.published: this commit is missing")

	restoreClose()
	takeAway(h, "commits/list.json")
	takeAway(h, "commits/list.json.spare")
	_, err = acceptLoss(h)
	h.Refuses(err, "nothing shows which commits there were")
}

func TestAnOlderCopyOfTheListOfCommitsHidesNoLoss(t *testing.T) {
	h := conformance.At(t, t.TempDir())
	w := h.Lock(tables.Backfill)
	list := glob(h, "commits/list.json")[0]
	older, err := os.ReadFile(list)
	h.Check(err)
	h.Check(h.Backfill(w, 1, conformance.Usage("b1", "a", conformance.Noon, "1", 1)))
	h.Check(os.WriteFile(list, older, 0o666))
	takeAway(h, "commits/b1*")
	refusesQuery(h, "FROM usage_final", "this commit is missing")
}
