//go:build cgo

package conformance

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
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
	publishExample(h)
	for _, view := range []string{"usage", "usage_fast", "usage_final", "usage_members", "usage_daily", "divergence", "late_events", "coverage"} {
		// Statistics would make a filter needless, and a shared subplan is filtered above its scan.
		plan := h.Rows("SET disabled_optimizers = 'statistics_propagation,common_subplan'; EXPLAIN (FORMAT json) SELECT * FROM " + view + " WHERE day = '2026-03-12'")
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
