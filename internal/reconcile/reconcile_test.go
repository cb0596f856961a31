package reconcile_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"tallyline/internal/api"
	"tallyline/internal/backfill"
	"tallyline/internal/claims"
	"tallyline/internal/query"
	"tallyline/internal/reconcile"
	"tallyline/internal/run"
	"tallyline/internal/stream"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/web"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
)

type divergent struct{ fast, final, cause string }

// divergence also checks that each row's amounts lead from its fast value to its final one.
func divergence(t *testing.T, s run.Setup) map[model.Key]divergent {
	t.Helper()
	found := map[model.Key]divergent{}
	for _, r := range fixture.Rows(t, s, "SELECT meter, tenant_id, window_start, dimensions, unit, fast_value, final_value, cause, amounts FROM divergence") {
		var amounts map[string]*big.Rat
		fixture.Check(t, json.Unmarshal([]byte(r[8]), &amounts))
		sum := fixture.Rat(r[5])
		final := fixture.Rat(r[6])
		for _, cause := range strings.Split(r[7], ",") {
			sum.Add(sum, amounts[cause])
		}
		if sum.Cmp(final) != 0 {
			t.Fatalf("the amounts do not close: %q", r)
		}
		found[model.Key{Meter: r[0], Tenant: r[1], When: r[2], Dimensions: r[3], Unit: r[4]}] = divergent{r[5], r[6], r[7]}
	}
	return found
}

func differing(fast, final map[model.Key]model.Number) map[model.Key]divergent {
	found := map[model.Key]divergent{}
	for _, side := range []map[model.Key]model.Number{fast, final} {
		for key := range side {
			if fast[key].Value != final[key].Value {
				found[key] = divergent{fast: fast[key].Value, final: final[key].Value}
			}
		}
	}
	return found
}

// Each tenant suffers one kind of trouble, and is named after the cause that this must be given.
func troubled(random *rand.Rand) (streamed, archived []model.Record) {
	for i := range 900 {
		at := model.Start.Add(time.Duration(random.IntN(30*60)) * time.Second)
		r := model.Record{
			Type: []string{"call", "work"}[random.IntN(2)], Key: fmt.Sprint(i), Occurred: at, Arrival: at, Status: "200", User: fmt.Sprint("u", random.IntN(9)),
			Quantity: fmt.Sprint(random.IntN(200)-50, ".25"), Tenant: []string{"clean", "late", "duplicate", "corrected", "lost by stream", "lost by archive"}[i%6],
		}
		again := r
		switch {
		case random.IntN(2) == 0 || r.Tenant == "clean":
			again.Arrival = at.Add(time.Second)
		case r.Tenant == "late" || strings.HasPrefix(r.Tenant, "lost") && random.IntN(2) == 0: // for a loss to hide behind
			r.Arrival = at.Add(5 * time.Minute)
			again = r
		case r.Tenant == "duplicate":
			again.Occurred = at.Add(11 * time.Minute)
			again.Arrival = at.Add(11 * time.Minute)
		case r.Tenant == "corrected":
			again.Correction = []string{"void", "amend"}[random.IntN(2)]
			again.CorrectedAt = at.Add(time.Hour)
			again.Quantity = "7"
			again.Occurred = at.Add(time.Duration(random.IntN(3)) * time.Minute)
		case r.Tenant == "lost by stream":
			archived = append(archived, r)
			continue
		default:
			streamed = append(streamed, r)
			continue
		}
		streamed = append(streamed, r, again)
		archived = append(archived, r, again)
	}
	return streamed, archived
}

func TestEveryDifferenceGetsItsCauseAndEveryLossIsFlagged(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		streamed, archived := troubled(random)
		s := fixture.NewSetup(t, 1+random.IntN(2))
		fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, fixture.OneFile(t, streamed))))(t)
		// The meter MAX changes before the backfill.
		s.Config = fixture.Must(config.Parse("", []byte(strings.Replace(model.Config, "aggregation: MAX", "aggregation: MIN", 1))))(t)
		fixture.Backfill(t, s, fixture.OneFile(t, archived))
		found := fixture.Must(reconcile.Run(t.Context(), s, calendar.Span{}))(t)

		fast := model.Fast(streamed).Windows()
		shouldBe := model.Fast(archived).Windows()
		recount := model.Final(archived).Windows()
		final := model.Final(archived).Windows()
		for key := range final {
			if minimum := key; key.Meter == "MAX" {
				minimum.Meter = "MIN"
				final[key] = final[minimum]
			}
		}
		want := differing(fast, final)
		causes := map[string]bool{}
		for key := range differing(fast, shouldBe) { // a loss may make up for a late event
			if fast[key].Events != shouldBe[key].Events {
				want[key] = divergent{fast: fast[key].Value, final: final[key].Value}
			}
		}
		for key, row := range want {
			var own []string
			if shouldBe[key] != recount[key] {
				own = append(own, strings.NewReplacer("lost by stream", "late", "lost by archive", "late").Replace(key.Tenant))
			}
			if recount[key] != final[key] {
				own = append(own, "definition")
			}
			row.cause = strings.Join(own, ",")
			if fast[key] != shouldBe[key] {
				row.cause = "unexplained"
			}
			want[key], causes[row.cause], causes[key.Meter+" "+row.cause] = row, true, true
		}
		fixture.Equal(t, "divergence", want, divergence(t, s))
		for _, cause := range []string{"late", "duplicate", "corrected", "definition", "late,definition", "SUM unexplained", "MAX unexplained"} {
			fixture.Equal(t, "some row is "+cause, true, causes[cause])
		}
		fixture.Equal(t, "findings on record", [][]string{{fmt.Sprint(len(found.Findings))}}, fixture.Rows(t, s, "SELECT COUNT(*) FROM findings"))
		for _, finding := range found.Findings {
			if !strings.HasPrefix(finding.TenantID, "lost") {
				t.Errorf("an alarm for %+v", finding)
			}
		}
	})
}

func TestNothingIsUnexplainedWhenBothSidesHaveEverything(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		history := model.History(random, 2500, fixture.Everything)
		s := fixture.NewSetup(t, 1)
		dir := fixture.Scattered(t, random, history)
		fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, dir)))(t)
		fixture.Backfill(t, s, dir)
		fixture.Equal(t, "alarms", 0, len(fixture.Must(reconcile.Run(t.Context(), s, calendar.Span{}))(t).Findings))
		got, several := divergence(t, s), false
		for key, row := range got {
			got[key], several = divergent{fast: row.fast, final: row.final}, several || strings.Contains(row.cause, ",")
		}
		if want := differing(model.Fast(history).Windows(), model.Final(history).Windows()); fmt.Sprint(want) != fmt.Sprint(got) || !several {
			t.Errorf("%d rows, want %d; some with several causes: %t", len(got), len(want), several)
		}
	})
}

// The archive keeps the order of delivery and the watermark, so a backfill can tell what the stream did.
func TestDeliveryOutOfOrderIsExplained(t *testing.T) {
	fixture.NewTopic(t)
	s, dir := fixture.NewSetup(t, 1), t.TempDir()
	fixture.Record(t, dir, nil, time.Time{})
	atOnce := func(stream.Status) bool { return true }
	fixture.StreamUntil(t, s, dir, atOnce)
	a := fixture.Must(archive.Open(dir))(t)
	head := fixture.Must(a.Head())(t)
	deliver := func(mark time.Duration, tenant, quantity string, arrival time.Duration) {
		r := model.Record{Type: "work", Tenant: tenant, Key: "k", Quantity: quantity, Status: "200", Occurred: model.Start, Arrival: model.Start.Add(arrival)}
		head = fixture.Must(a.Append(head, model.Start.Add(mark).UnixNano(), []files.Message{{ID: fmt.Sprint(head.Number), PublishTime: r.Arrival, Data: r.JSON()}}))(t)
	}
	deliver(0, "conflict", "5", 2*time.Second)
	deliver(10*time.Minute, "conflict", "3", time.Second)
	deliver(time.Hour, "missed", "8", time.Second)
	fixture.StreamUntil(t, s, dir, atOnce)
	fixture.Backfill(t, s, dir)
	fixture.Equal(t, "alarms", 0, len(fixture.Must(reconcile.Run(t.Context(), s, calendar.Span{}))(t).Findings))
	fixture.Equal(t, "divergence", [][]string{{"conflict", "5", "3", `{"conflict":"-2"}`}, {"missed", "", "8", `{"missed":"8"}`}},
		fixture.Rows(t, s, "SELECT cause, fast_value, final_value, amounts FROM divergence WHERE meter = 'MAX' ORDER BY 1"))
}

func TestEachFindingReachesTheWebhookOnce(t *testing.T) {
	answers := []int{http.StatusForbidden, http.StatusServiceUnavailable}
	tenants := []string{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(answers) > 0 {
			w.WriteHeader(answers[0])
			answers = answers[1:]
			return
		}
		var alert reconcile.Reconciliation
		if err := json.NewDecoder(r.Body).Decode(&alert); err != nil {
			t.Error(err)
		}
		for _, finding := range alert.Findings {
			tenants = append(tenants, finding.TenantID)
		}
	}))
	defer server.Close()
	s := fixture.NewSetup(t, 1)
	s.Config.Alerts.Webhook = server.URL + "/secret"
	call := func(tenant string) string {
		return fixture.OneFile(t, []model.Record{{Type: "call", Tenant: tenant, Key: "k", Status: "200", Occurred: model.Start, Arrival: model.Start}})
	}
	paths := []string{call("seen"), call("first")}
	fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, paths[0])))(t)
	fixture.Backfill(t, s, paths...)
	reconcileAll := func() *reconcile.Reconciliation {
		return fixture.Must(reconcile.Run(t.Context(), s, calendar.Span{}))(t)
	}
	fixture.Equal(t, "a refusal", "the webhook answered 403 Forbidden", reconcileAll().AlertError)
	pending := func() *reconcile.Reconciliation { return fixture.Must(reconcile.Pending(t.Context(), s))(t) }
	fixture.Equal(t, "sent by the next run, at its second try", 1, pending().Alerted)
	fixture.Equal(t, "days pending after that", 0, len(pending().Days))
	fixture.Backfill(t, s, append(paths, call("second"))...)
	fixture.Equal(t, "findings", 2, len(reconcileAll().Findings))
	reconcileAll()
	if !slices.Equal(tenants, []string{"first", "second"}) {
		t.Errorf("the webhook got %q", tenants)
	}
}

func TestAlarmsCountEventsWhoseValuesChanged(t *testing.T) {
	var records []model.Record
	for tenant, amends := range map[string]int{"few": 100, "many": 101} {
		for i := range 150 {
			r := model.Record{Type: "work", Tenant: tenant, Key: fmt.Sprint(i), Quantity: "1", Status: "200", Occurred: model.Start, Arrival: model.Start}
			records = append(records, r)
			if i < amends {
				r.Correction, r.CorrectedAt, r.Quantity = "amend", model.Start.Add(time.Hour), "1000"
				records = append(records, r)
			}
		}
	}
	s := fixture.NewSetup(t, 1)
	path := fixture.OneFile(t, records)
	fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, path)))(t)
	fixture.Backfill(t, s, path)
	fixture.Must(reconcile.Run(t.Context(), s, calendar.Span{}))(t)
	fixture.Equal(t, "findings", [][]string{{"SUM", "many"}}, fixture.Rows(t, s, "SELECT meter, tenant_id FROM findings"))
}

func TestAFindingStandsOnceAndOnlyWhileItsRowsDo(t *testing.T) {
	seen := []model.Record{fixture.CallAt("a", "1", 0, 0), fixture.CallAt("a", "2", 5*time.Minute, 5*time.Minute)}
	lost := fixture.CallAt("a", "3", 5*time.Minute, 5*time.Minute)
	s := fixture.NewSetup(t, 1)
	whole := fixture.OneFile(t, append(seen, lost))
	fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, fixture.OneFile(t, seen))))(t)
	run := fixture.Backfill(t, s, whole)
	window := calendar.Span{From: lost.Occurred.UnixNano(), To: lost.Occurred.Add(time.Minute).UnixNano()}
	findingsAfter := func(span calendar.Span) int {
		fixture.Must(reconcile.Run(t.Context(), s, span))(t)
		return len(fixture.Rows(t, s, "SELECT * FROM findings"))
	}
	fixture.Equal(t, "at first", 1, findingsAfter(calendar.Span{}))
	fixture.Equal(t, "after its window alone", 1, findingsAfter(window))
	fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, whole), stream.Replace(true)))(t)
	fixture.Equal(t, "once that is mended", 0, findingsAfter(window))
	fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, fixture.OneFile(t, seen)), stream.Replace(true)))(t)
	fixture.Equal(t, "lost again", 1, findingsAfter(calendar.Span{}))
	fixture.Must(backfill.RevertRun(t.Context(), s, run.RunID, claims.Consent{}))(t)
	fixture.Equal(t, "with no final numbers", 0, findingsAfter(calendar.Span{}))
}

// uncompared is the number of days behind the dashboard's banner.
func uncompared(t *testing.T, s run.Setup) string {
	site := &api.Site{Config: s.Config, Answers: query.New(s.Config, s.Warehouse, query.Options{})}
	defer site.Answers.Close()
	all := site.Endpoints()
	status := all[slices.IndexFunc(all, func(e web.Endpoint) bool { return e.Path == "divergence/status" })]
	return fixture.Must(status.Answer(t.Context(), web.Args{}))(t).Facts[0].Text
}

func TestADayIsUnreconciledUntilAllOfItsCurrentNumbersAreCompared(t *testing.T) {
	const day = 24 * time.Hour
	first := fixture.OneFile(t, []model.Record{fixture.CallAt("a", "1", 0, 0), fixture.CallAt("a", "2", time.Minute, time.Minute)})
	second := fixture.OneFile(t, []model.Record{fixture.CallAt("a", "3", day, day)})
	s := fixture.NewSetup(t, 1)
	reconcile := func(from, to time.Duration) {
		fixture.Must(reconcile.Run(t.Context(), s, calendar.Span{From: model.Start.Add(from).UnixNano(), To: model.Start.Add(to).UnixNano()}))(t)
	}
	fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, first, second)))(t)
	fixture.Equal(t, "without final numbers", "0", uncompared(t, s))
	fixture.Backfill(t, s, first, second)
	fixture.Equal(t, "at first", "2", uncompared(t, s))
	reconcile(0, time.Minute)
	fixture.Equal(t, "after one of the first day's windows", "2", uncompared(t, s))
	reconcile(time.Minute, 2*day)
	fixture.Equal(t, "after the rest", "0", uncompared(t, s))
	fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, second)))(t)
	fixture.Equal(t, "after a later stream", "1", uncompared(t, s))
	s.Config = changed(t, "  - {slug: users", "# {")
	reconcile(0, 2*day)
	fixture.Equal(t, "with a retired meter", "0", uncompared(t, s))
}

func TestAStreamThatStopsLeavesItsOwnDaysReconciled(t *testing.T) {
	fixture.NewTopic(t)
	s, dir := fixture.NewSetup(t, 1), t.TempDir()
	fixture.Record(t, dir, nil, time.Time{})
	var whileRunning time.Time
	atOnce := func(stream.Status) bool { whileRunning = cmp.Or(whileRunning, time.Now()); return true }
	fixture.StreamUntil(t, s, dir, atOnce)
	fixture.Record(t, dir, []model.Record{fixture.CallAt("a", "1", 0, 0)}, model.Start.Add(time.Hour))
	whileRunning = time.Time{}
	fixture.StreamUntil(t, s, dir, atOnce)
	fixture.Backfill(t, s, fixture.OneFile(t, []model.Record{fixture.CallAt("a", "1", 0, 0)}))
	fixture.Equal(t, "at first", "1", uncompared(t, s))
	s.Now = func() time.Time { return whileRunning }
	fixture.Must(reconcile.Run(t.Context(), s, calendar.Span{}))(t)
	fixture.Equal(t, "after a reconcile that began before the stream stopped", "0", uncompared(t, s))
}
