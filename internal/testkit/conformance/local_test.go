//go:build cgo

package conformance

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tallyline/schemas/tables"
)

// The same suite runs on BigQuery in the integration tests.
func TestLocal(t *testing.T) {
	Run(t, func(t *testing.T) string { return filepath.Join(t.TempDir(), "warehouse") })
}

type planNode struct {
	Name     string
	Details  json.RawMessage `json:"extra_info"`
	Children []planNode
}

func scansOf(nodes []planNode) (details []string) {
	for _, node := range nodes {
		if strings.Contains(strings.ToUpper(node.Name), "PARQUET") {
			details = append(details, string(node.Details))
		}
		details = append(details, scansOf(node.Children)...)
	}
	return details
}

// No emulator prunes partitions. That DuckDB's planner can take a filter on the day to every table
// shows that nothing in a view stands in its way.
func TestADayReachesEveryScan(t *testing.T) {
	h := At(t, filepath.Join(t.TempDir(), "warehouse"))
	publishSamples(h, h.Lock(tables.Backfill))
	views := h.Rows("SELECT table_name FROM information_schema.columns WHERE column_name = 'day'")
	views = slices.DeleteFunc(views, func(name string) bool { return !slices.Contains(tables.ViewNames(), name) })
	if !slices.Contains(views, "usage") {
		t.Fatalf("the views with a day are %v", views)
	}
	for _, view := range views {
		// Statistics would make a filter needless, and a shared subplan is filtered above its scan.
		const explain = "SET disabled_optimizers = 'statistics_propagation,common_subplan'; EXPLAIN (FORMAT json) "
		plan := h.Rows(explain + "SELECT * FROM " + view + " WHERE day = '2026-03-12'")
		var nodes []planNode
		h.Check(json.Unmarshal([]byte(strings.TrimPrefix(plan[0], "physical_plan")), &nodes))
		scans := scansOf(nodes)
		if len(scans) == 0 {
			t.Fatalf("%s scans nothing: %s", view, plan)
		}
		for _, scan := range scans {
			if !strings.Contains(scan, "2026-03-12") {
				t.Errorf("%s reads all days: %s", view, scan)
			}
		}
	}
}
