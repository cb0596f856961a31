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
	otherDialect := "BigQuery"
	if strings.HasPrefix(h.Warehouse.Location(), bigquery.Scheme) {
		otherDialect = "DuckDB"
	}
	ran := 0
	for _, at := range sqlBlock.FindAllIndex(page, -1) {
		block := sqlBlock.FindStringSubmatch(string(page[at[0]:at[1]]))
		dialect, sql := block[1], block[2]
		if dialect == otherDialect {
			continue
		}
		ran++
		got := markdownOf(h, reader, sql)
		table := resultTable.FindSubmatch(page[at[1]:])
		if table == nil || got != string(table[1])+string(table[2]) {
			h.Errorf("%sgives other than the page says:\n%s", sql, got)
		}
	}
	if ran == 0 {
		h.Error("the page has no queries")
	}
}

// markdownOf spells a query's result as the lines of a table, without the rule under its header.
func markdownOf(h *House, reader warehouse.Reader, sql string) string {
	var table strings.Builder
	addLine := func(texts []string) error {
		_, err := table.WriteString("| " + strings.Join(texts, " | ") + " |\n")
		return err
	}
	h.Check(reader.Query(h.Context(), sql, addLine, func(cells []warehouse.Cell) error {
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = cell.Text
		}
		return addLine(texts)
	}))
	return table.String()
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
			members = append(members, tables.Member{
				RunID:       backfill,
				Meter:       row.Meter,
				Day:         row.Day,
				WindowStart: row.WindowStart,
				TenantID:    "acme",
				Dimensions:  "{}",
				Member:      user,
			})
		}
	}
	w := h.Lock(tables.Backfill)
	catalog := Claiming(tables.Backfill, 1, final...)
	catalog.Runs[0].Read = 280
	catalog.Runs[0].Counted = 275
	catalog.Runs[0].Duplicate = 4
	catalog.Runs[0].Rejected = 1
	catalog.Sources = []tables.Source{{RunID: backfill, Source: "events.jsonl", Digest: "d"}}
	reject := tables.Reject{
		RunID:    backfill,
		Reason:   "tenant_id is missing",
		Source:   "events.jsonl",
		Position: "line 17",
	}
	h.Publish(w, catalog,
		File(h, w, tables.FinalRows, final...),
		File(h, w, tables.FinalMembers, members...),
		File(h, w, tables.RejectRows, reject))

	fast := []tables.Usage{
		calls(stream, "globex", "us", time.Minute, "44", 44),
		calls(stream, "acme", "eu", 24*time.Hour, "60", 60),
	}
	day, window := fast[0].Day, fast[0].WindowStart
	late := tables.Late{
		RunID:      stream,
		Day:        day,
		TenantID:   "globex",
		EventType:  "api.request.completed",
		OccurredAt: window,
		ArrivedAt:  micros(Noon.Add(time.Hour)),
	}
	w = h.Lock(tables.Stream)
	h.Publish(w, Claiming(tables.Stream, 1, fast...),
		File(h, w, tables.FastRows, fast...),
		File(h, w, tables.LateRows, late))

	difference := tables.Divergence{
		RunID:       reconcile,
		Meter:       "api_calls",
		Day:         day,
		WindowStart: window,
		TenantID:    "globex",
		Dimensions:  fast[0].Dimensions,
		FastValue:   number("44"),
		FinalValue:  number("45"),
		FastEvents:  44,
		FinalEvents: 45,
		Cause:       "late",
	}
	w = h.Lock(tables.Reconcile)
	fast[0].RunID = reconcile
	h.Publish(w, Claiming(tables.Reconcile, 1, fast[0]), File(h, w, tables.DivergenceRows, difference))
}
