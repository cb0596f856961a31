package local_test

import (
	"path/filepath"
	"testing"

	"tallyline/internal/testkit/conformance"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// A stream records that it has stopped, also when a publish has just failed.
func TestAFailedPublishLeavesNothingForTheNext(t *testing.T) {
	h := conformance.At(t, t.TempDir())
	w := h.Lock(tables.Stream)
	row := conformance.Usage("s1", "a", conformance.Noon, "1", 1)
	missing := tally.Output{Table: tables.FastRows.Name, Path: filepath.Join(w.Staging(), "missing.parquet")}
	files := []tally.Output{conformance.File(h, w, tables.FastRows, row), missing}
	err := w.Publish(t.Context(), files, conformance.Claiming(tables.Stream, 1, row))
	h.Refuses(err, "missing.parquet")
	h.Publish(w, &tables.Catalog{Runs: []tables.Run{{RunID: "s1", Kind: tables.Stream, State: tables.Stopped}}})
	h.Expect("SELECT COUNT(*), (SELECT COUNT(*) FROM claims), (SELECT COUNT(*) FROM run_log) FROM fast_rows", "0 0 1")
}
