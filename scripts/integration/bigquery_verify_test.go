//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tallyline/internal/testkit/conformance"
	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

func TestBigQueryShowsLostRows(t *testing.T) {
	bigQueryLane.join(t)
	h := conformance.At(t, newDataset(t))
	exec := func(sql string) {
		job, err := clientOf(h).Query(strings.ReplaceAll(sql, "DATASET", datasetOf(h).DatasetID)).Run(t.Context())
		h.Check(err)
		h.Check(job.LastStatus().Err())
	}
	expectFaults := func(want ...string) {
		t.Helper()
		verdict, err := h.Warehouse.Verify(t.Context())
		h.Check(err)
		var got []string
		for _, fault := range verdict.Faults {
			got = append(got, fmt.Sprint(fault.RunID, " harmless: ", fault.Harmless))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff, verdict.Faults)
		}
	}
	readDay := func() error {
		reader, err := h.Warehouse.Read(t.Context())
		h.Check(err)
		_, err = warehouse.Within(t.Context(), reader, finalRow(1).Day, finalRow(1).Day)
		return err
	}
	w := h.Lock(tables.Backfill)
	h.Check(h.Backfill(w, 1, finalRow(1)))

	// The first run becomes one of format 1, whose rows the next publish counts.
	exec("DELETE FROM DATASET.tallyline_row_counts WHERE true")
	exec("UPDATE DATASET.tallyline_settings SET format_version = 1 WHERE true")
	h.Check(h.Backfill(w, 2, finalRow(2)))
	expectFaults()

	exec("DELETE FROM DATASET.final_rows WHERE true")
	expectFaults("b1 harmless: true", "b2 harmless: false")
	h.Refuses(readDay(), "it has 0 rows of b2 on 2026-03-12, which wrote 1")
	h.Check(h.Backfill(w, 3, finalRow(3)))
	h.Check(readDay())

	_, err := w.Catalog(t.Context())
	h.Check(err)
	exec("DELETE FROM DATASET.claims WHERE run_id = 'b3'")
	_, err = w.Catalog(t.Context())
	h.Refuses(err, "claims: it has 0 rows of b3")
}
