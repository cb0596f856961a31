package local

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/internal/testkit/model"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

func TestCompactionKeepsFewFilesAndTheSameNumbers(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx := t.Context()
	f, err := At(t.TempDir() + "/it's [odd]")
	check(err)
	w, err := f.Lock(ctx, tables.Stream, warehouse.Settings{Format: tables.FormatVersion, Window: time.Minute}, nil)
	check(err)
	defer w.Close()
	check(w.Publish(ctx, nil, &tables.Catalog{Runs: []tables.Run{{RunID: "stream-1", State: tables.Running}}}))
	var early warehouse.Reader
	for events := int64(1); events <= 50; events++ {
		check(f.Append(ctx, func(dir string) ([]tally.Output, error) {
			row := tables.Usage{
				RunID:    "stream-1",
				TenantID: fmt.Sprint(events % 2),
				Events:   events,
				Value:    tables.Number(decimal.FromInt(events).AppendBytes(nil)),
			}
			path, err := rowfile.Write(dir, tables.FastRows, []tables.Usage{row})
			return []tally.Output{{Table: tables.FastRows.Name, Path: path}}, err
		}))
		check(w.Compact(ctx))
		if events == 3 {
			early, err = f.Read(ctx)
			check(err)
			defer early.Close()
		}
	}
	check(early.Export(ctx, "FROM usage_fast", t.TempDir()+"/out")) // its files are still there
	check(f.sweep(f.path(liveFolder), func(entry) bool { return true }))
	left, err := os.ReadDir(f.path("live", tables.FastRows.Name))
	check(err)
	got, err := model.Rows(ctx, f, "SELECT tenant_id, value FROM usage_fast ORDER BY 1")
	check(err)
	if diff := cmp.Diff([][]string{{"0", "50"}, {"1", "49"}}, got); diff != "" || len(left) >= filesPerMerge {
		t.Errorf("%d files are left; %s", len(left), diff)
	}
}
