//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/schemas/tables"
)

// twins is a site with a warehouse in BigQuery and a local one, which have to answer alike.
type twins struct {
	*site
	folder, dataset string
	// ids has each warehouse's whole run ids, by what is left of them without their random end.
	ids map[[2]string]string
}

func newTwins(t *testing.T, config string) *twins {
	s := newSite(t, config)
	return &twins{site: s, folder: s.warehouse, dataset: newDataset(t), ids: map[[2]string]string{}}
}

var (
	runID = regexp.MustCompile(`\b([a-z]+-\d{6})-[a-z2-7]{4}\b`)
	// Events lie in the past, so a time of this year or a later one comes from the clock.
	present = regexp.MustCompile(
		fmt.Sprintf(`\b(%d|%d)-\d\d-\d\dT[\d:.]+Z`, time.Now().UTC().Year(), time.Now().UTC().Year()+1),
	)
)

// alike gets a text from each warehouse, and returns BigQuery's. The two may differ only in run ids,
// the time of day and padding.
func (w *twins) alike(what string, get func() string) string {
	w.Helper()
	var texts [2][]string
	for i, location := range []string{w.folder, w.dataset} {
		w.warehouse = location
		for line := range strings.Lines(get()) {
			for _, id := range runID.FindAllStringSubmatch(line, -1) {
				w.ids[[2]string{location, id[1]}] = id[0]
			}
			line = present.ReplaceAllString(runID.ReplaceAllString(line, "$1"), "NOW")
			texts[i] = append(texts[i], strings.Join(strings.Fields(line), " "))
		}
	}
	if diff := cmp.Diff(texts[0], texts[1]); diff != "" {
		w.Errorf("%s (-local +BigQuery):\n%s", what, diff)
	}
	return strings.Join(texts[1], "\n")
}

// exits runs a command on both, and expects an exit code and some words in its output or error.
func (w *twins) exits(code int, call string, words ...string) {
	w.Helper()
	w.holds(call, w.alike(call, func() string {
		args := strings.Fields(call)
		for i, arg := range args {
			if id, short := w.ids[[2]string{w.warehouse, arg}]; short {
				args[i] = id
			}
		}
		var stderr strings.Builder
		cmd := w.command(args...)
		cmd.Stderr = &stderr
		out, _ := cmd.Output()
		if cmd.ProcessState.ExitCode() != code {
			w.Fatalf("%s on %s: %v\n%s%s", call, w.warehouse, cmd.ProcessState, out, &stderr)
		}
		_, refusal, _ := strings.Cut(stderr.String(), "tallyline: ")
		return string(out) + refusal
	}), words...)
}

func (w *twins) holds(what, text string, words ...string) {
	w.Helper()
	for _, want := range words {
		if !strings.Contains(text, want) {
			w.Errorf("%s lacks %q:\n%s", what, want, text)
		}
	}
}

// lines returns a query's rows, in order of their text.
func (w *twins) lines(sql string) string {
	var lines []string
	for _, row := range w.rows(sql) {
		lines = append(lines, strings.Join(row, " "))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func (w *twins) gives(sql string, want ...string) {
	w.Helper()
	if got := w.alike(sql, func() string { return w.lines(sql) }); got != strings.Join(want, "\n") {
		w.Errorf("%s gives:\n%s\nwant:\n%s", sql, got, strings.Join(want, "\n"))
	}
}

// viewsAgree compares every view that there is.
func (w *twins) viewsAgree() {
	w.Helper()
	for _, view := range tables.ViewNames() {
		w.alike(view, func() string { return w.lines("SELECT * FROM " + view) })
	}
}

const (
	booksConfig = `input: {defaults: {event_type: job}}
meters:
  - {slug: total, eventType: job, aggregation: SUM, valueProperty: $.quantity, groupBy: {user: $.user},
     top: {by: user, n: 1}, detail: {key: $.idempotency_key}%s}
  - {slug: users, eventType: job, aggregation: UNIQUE_COUNT, valueProperty: $.user}
prices: [{meter: total, amount: "0.5", currency: USD}, {meter: users, amount: "7", currency: USD}]
quotas: [{meter: total, period: month, limit: 200}, {meter: users, period: day, tenants: {acme: 1}}]
`
	booksHeader = "tenant_id,idempotency_key,occurred_at,recorded_at,quantity,user\n"
)

func TestBigQueryKeepsTheBooksAsAFolderDoes(t *testing.T) {
	bigQueryLane.join(t)
	w := newTwins(t, fmt.Sprintf(booksConfig, ""))
	w.write("changed.yaml", fmt.Appendf(nil, booksConfig, ", filter: [{property: $.quantity, gt: 2}]"))
	w.check(os.Mkdir(filepath.Join(w.dir, "events"), 0o777))
	w.write("events/seen.csv", []byte(booksHeader+`o'brien,k1,2025-03-12T08:00:10Z,2025-03-12T08:00:10Z,1.5,u1
o'brien,k1,2025-03-12T08:00:10Z,2025-03-12T08:00:15Z,2.5,u1
o'brien,k2,2025-03-12T08:00:30Z,2025-03-12T08:04:00Z,10,u1
o'brien,k3,2025-03-31T23:00:00Z,2025-03-31T23:00:00Z,100,u2
o'brien,k4,2025-03-12T08:00:40Z,2025-03-12T08:00:40Z,many,
`))
	w.exits(0, "stream --replay events", "counted 2", "late 1", "conflict 1", "rejected 1")
	w.write("events/lost.csv", []byte(booksHeader+"acme,k5,2025-03-12T08:00:50Z,2025-03-12T08:00:50Z,1000,u1\n"))
	w.exits(0, "backfill --input events --period 2025-03", "counted 4")

	w.exits(3, "reconcile", "unexplained")
	w.gives("SELECT meter, tenant_id, final_value, cause FROM divergence",
		"total acme 1000 unexplained", "total o'brien 11.5 late", "users acme 1 unexplained")
	w.exits(0, "explain --meter total --tenant o'brien --day 2025-03-12",
		"The SUM of 2 counted events is 11.5", "conflict conflict", "counted late 10")
	w.exits(0, "explain --key k5 --format json", `"disposition":"counted"`)

	w.exits(0, "usage --meter total --period 2025-03 --by day --tenant o'brien --format csv",
		",11.5,2,final", ",100,1,final")
	w.exits(0, "usage --meter total --day 2025-03-31 --where key=k3 --format csv", ",100,1,final")
	w.exits(0, "top --meter total --period 2025-03 --format csv", "1,u1,,1011.5,3,final")
	w.exits(0, "quota --at 2025-03-12 --format csv", "total,acme,2025-03,,false,1000,200,0",
		"total,o'brien,2025-03,,true,111.5,200,88.5")
	w.gives("SELECT window_start, rank, key, value FROM top_by_window", "2025-03-12T08:00:00Z 1 u1 1011.5",
		"2025-03-31T23:00:00Z 1 u2 100")
	w.gives("SELECT detail, value FROM event_detail", `{"key":"k3"} 100`) // the 12th is too long before the newest day
	w.gives("SELECT meter, tenant_id, period, used, remaining FROM quota_status",
		"total acme 2025-03 1000 0", "total o'brien 2025-03 111.5 88.5", "users acme 2025-03-12 1 0")

	const daily = "SELECT tenant_id, period, value FROM usage_daily WHERE meter = 'total' AND tenant_id <> 'acme'"
	w.exits(0, "backfill --input events --period 2025-03 --config changed.yaml --draft", "is a draft")
	w.exits(0, "runs diff backfill-000002 --format csv", "total,o'brien,2025-03-12,,11.5,10,2,1,1")
	w.exits(0, "runs diff backfill-000002 --windows --format csv",
		`2025-03-12T08:00:00Z,"{""user"":""u1""}",,11.5,10,2,1,1`)
	w.exits(0, "runs publish backfill-000002")
	w.gives(daily, "o'brien 2025-03-12 10", "o'brien 2025-03-31 100")
	w.exits(3, "reconcile")
	w.gives("SELECT tenant_id, amounts FROM divergence WHERE meter = 'total'",
		`acme {"unexplained":"1000"}`, `o'brien {"late":"10","definition":"-1.5"}`)
	w.exits(0, "runs revert backfill-000002")
	w.gives(daily, "o'brien 2025-03-12 11.5", "o'brien 2025-03-31 100")
	w.exits(0, "runs list", "backfill-000002 reverted", "backfill-000001 published")

	w.exits(1, "close --period 2025-03", "--accept rejects", "--accept divergence")
	const accept = " --accept rejects --accept divergence"
	w.exits(0, "close --period 2025-03"+accept)
	const lines = "SELECT period, kind, for_period, tenant_id, meter, quantity, amount FROM statement_lines"
	march := []string{
		"2025-03 usage 2025-03 acme total 1000 500", "2025-03 usage 2025-03 acme users 1 7",
		"2025-03 usage 2025-03 o'brien total 111.5 55.75", "2025-03 usage 2025-03 o'brien users 2 14",
	}
	w.gives(lines, march...)

	// The twins share their events, so these are written once. One moves k3, and u2 with it, into April.
	w.run("correct", "--archive", "events", "--amend", "--key", "k3", "--set",
		"occurred_at=2025-04-01T00:00:00Z", "--reason", "wrong day")
	w.run("correct", "--archive", "events", "--void", "--key", "k1", "--reason", "test")
	w.exits(0, "backfill --input events --from 2025-03-01 --to 2025-05-01")
	w.exits(0, "close --period 2025-04"+accept)
	w.gives(lines, append(march,
		"2025-04 adjustment 2025-03 o'brien total -101.5 -50.75", "2025-04 adjustment 2025-03 o'brien users -1 -7",
		"2025-04 usage 2025-04 o'brien total 100 50", "2025-04 usage 2025-04 o'brien users 1 7")...)

	// April nets to a credit of 0.75. The second run reads what the first has stored.
	for id, amount := range []string{"20.01", "9.99"} {
		w.write(
			"payments.csv",
			fmt.Appendf(nil,
				"kind,id,party_id,date,amount,currency\npayment,%d,o'brien,2025-05-10,%s,USD\n", id,
				amount),
		)
		w.exits(0, "settle --statements --input payments.csv --as-of 2025-06-01")
	}
	w.gives("SELECT party, amount, cleared, open_amount FROM bill_status", "acme 507 0 507", "o'brien 69.75 30.75 39")
	w.viewsAgree()
}
