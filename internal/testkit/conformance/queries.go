package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/bigquery"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// An example is a block of SQL, perhaps for one dialect only, and the next table on the page.
var (
	sqlBlock    = regexp.MustCompile("(?s)```sql\n(?:/\\* (DuckDB|BigQuery) \\*/\n)?(.*?)```")
	resultTable = regexp.MustCompile(`(?m)^(\|.*\n)\|-.*\n((?:\|.*\n)*)`)
)

func theQueriesPageIsTrue(h *House) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	h.Check(err)
	page, err := os.ReadFile(filepath.Join(filepath.Dir(string(module)), "docs", "queries.md"))
	h.Check(err)
	publishExample(h)
	reader, err := h.Warehouse.Read(h.Context())
	h.Check(err)
	defer reader.Close()
	other, ran := "BigQuery", 0
	if strings.HasPrefix(h.Warehouse.Location(), bigquery.Scheme) {
		other = "DuckDB"
	}
	for _, at := range sqlBlock.FindAllSubmatchIndex(page, -1) {
		if at[2] >= 0 && string(page[at[2]:at[3]]) == other {
			continue
		}
		sql := string(page[at[4]:at[5]])
		table := resultTable.FindSubmatch(page[at[1]:])
		got := ""
		line := func(texts []string) { got += "| " + strings.Join(texts, " | ") + " |\n" }
		header := func(names []string) error { line(names); return nil }
		h.Check(reader.Query(h.Context(), sql, header, func(cells []warehouse.Cell) error {
			texts := make([]string, len(cells))
			for i, cell := range cells {
				texts[i] = cell.Text
			}
			line(texts)
			return nil
		}))
		ran++
		if table == nil || got != string(table[1])+string(table[2]) {
			h.Errorf("%sgives other than the page says:\n%s", sql, got)
		}
	}
	if ran == 0 {
		h.Error("the page has no queries")
	}
}

// publishExample has final numbers for 12 March, and only fast ones for the day after.
func publishExample(h *House) {
	calls := func(run, tenant, region string, after time.Duration, value string, events int64) tables.Usage {
		row := Usage(run, tenant, Noon.Add(after), value, events)
		row.Meter = "api_calls"
		row.Aggregation = "COUNT"
		row.Dimensions = `{"region":"` + region + `"}`
		return row
	}
	const backfill, stream, reconcile = "backfill-000001", "stream-000001", "reconcile-000001"
	final := []tables.Usage{
		calls(backfill, "acme", "eu", 0, "120", 120), calls(backfill, "acme", "us", 0, "30", 30),
		calls(backfill, "acme", "eu", time.Minute, "80", 80), calls(backfill, "globex", "us", time.Minute, "45", 45),
	}
	var members []tables.Member
	for minute, users := range [][]string{{"u1", "u2"}, {"u2", "u3"}} {
		row := Usage(backfill, "acme", Noon.Add(time.Duration(minute)*time.Minute), "2", 2)
		row.Meter = "active_users"
		row.Aggregation = "UNIQUE_COUNT"
		final = append(final, row)
		for _, user := range users {
			members = append(members, tables.Member{RunID: backfill, Meter: row.Meter, Day: row.Day, WindowStart: row.WindowStart, TenantID: "acme", Dimensions: "{}", Member: user})
		}
	}
	w := h.Lock(tables.Backfill)
	catalog := Claiming(tables.Backfill, 1, final...)
	catalog.Runs[0].Read = 280
	catalog.Runs[0].Counted = 275
	catalog.Runs[0].Duplicate = 4
	catalog.Runs[0].Rejected = 1
	catalog.Sources = []tables.Source{{RunID: backfill, Source: "events.jsonl", Digest: "d"}}
	h.Check(w.Publish(h.Context(), []tally.Output{
		File(h, w, tables.FinalRows, final...), File(h, w, tables.FinalMembers, members...),
		File(h, w, tables.RejectRows, tables.Reject{RunID: backfill, Reason: "tenant_id is missing", Source: "events.jsonl", Position: "line 17"}),
	}, catalog))

	fast := []tables.Usage{calls(stream, "globex", "us", time.Minute, "44", 44), calls(stream, "acme", "eu", 24*time.Hour, "60", 60)}
	day, window := fast[0].Day, fast[0].WindowStart
	late := tables.Late{RunID: stream, Day: day, TenantID: "globex", EventType: "api.request.completed", OccurredAt: window, ArrivedAt: micros(Noon.Add(time.Hour))}
	w = h.Lock(tables.Stream)
	h.Check(w.Publish(h.Context(), []tally.Output{File(h, w, tables.FastRows, fast...), File(h, w, tables.LateRows, late)}, Claiming(tables.Stream, 1, fast...)))

	difference := tables.Divergence{
		RunID: reconcile, Meter: "api_calls", Day: day, WindowStart: window, TenantID: "globex", Dimensions: fast[0].Dimensions,
		FastValue: number("44"), FinalValue: number("45"), FastEvents: 44, FinalEvents: 45, Cause: "late",
	}
	w = h.Lock(tables.Reconcile)
	fast[0].RunID = reconcile
	h.Check(w.Publish(h.Context(), []tally.Output{File(h, w, tables.DivergenceRows, difference)}, Claiming(tables.Reconcile, 1, fast[0])))
}
