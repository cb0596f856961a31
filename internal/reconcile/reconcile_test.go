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
)

func replay(t *testing.T, s run.Setup, paths ...string) {
	t.Helper()
	fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, paths...)))(t)
}

func reconcileAll(t *testing.T, s run.Setup) *reconcile.Reconciliation {
	t.Helper()
	return fixture.Must(reconcile.Run(t.Context(), s, calendar.Span{}))(t)
}

// work returns an event with a quantity, which occurs and arrives at the start.
func work(tenant, key, quantity string) model.Record {
	r := fixture.CallAt(tenant, key, 0, 0)
	r.Type = "work"
	r.Quantity = quantity
	return r
}

type divergent struct{ fast, final, cause string }

// divergence also checks that each row's amounts lead from its fast value to its final one.
func divergence(t *testing.T, s run.Setup) map[model.Key]divergent {
	t.Helper()
	found := map[model.Key]divergent{}
	const query = `SELECT meter, tenant_id, window_start, dimensions, unit, fast_value, final_value, cause, amounts
FROM divergence`
	for _, r := range fixture.Rows(t, s, query) {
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
		key := model.Key{Meter: r[0], Tenant: r[1], When: r[2], Dimensions: r[3], Unit: r[4]}
		found[key] = divergent{fast: r[5], final: r[6], cause: r[7]}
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
	tenants := []string{"clean", "late", "duplicate", "corrected", "lost by stream", "lost by archive"}
	for i := range 900 {
		at := model.Start.Add(time.Duration(random.IntN(30*60)) * time.Second)
		r := model.Record{
			Type:     []string{"call", "work"}[random.IntN(2)],
			Key:      fmt.Sprint(i),
			Occurred: at,
			Arrival:  at,
			Status:   "200",
			User:     fmt.Sprint("u", random.IntN(9)),
			Quantity: fmt.Sprint(random.IntN(200)-50, ".25"),
			Tenant:   tenants[i%len(tenants)],
		}
		again := r
		switch {
		case random.IntN(2) == 0 || r.Tenant == "clean":
			again.Arrival = at.Add(time.Second)
		case r.Tenant == "late" || strings.HasPrefix(r.Tenant, "lost") && random.IntN(2) == 0:
			// A tenant that loses events has late ones too, for a loss to hide behind.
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

var causeOfTenant = strings.NewReplacer("lost by stream", "late", "lost by archive", "late")

// wantedDivergence asks the model, given that the meter MAX became a MIN before the backfill.
func wantedDivergence(streamed, archived []model.Record) map[model.Key]divergent {
	fast := model.Fast(streamed).Windows()
	shouldBe := model.Fast(archived).Windows()
	recount := model.Final(archived).Windows()
	final := model.Final(archived).Windows()
	for key := range final {
		if key.Meter == "MAX" {
			minimum := key
			minimum.Meter = "MIN"
			final[key] = final[minimum]
		}
	}
	want := differing(fast, final)
	for key := range differing(fast, shouldBe) { // a loss may make up for a late event
		if fast[key].Events != shouldBe[key].Events {
			want[key] = divergent{fast: fast[key].Value, final: final[key].Value}
		}
	}
	for key, row := range want {
		var own []string
		if shouldBe[key] != recount[key] {
			own = append(own, causeOfTenant.Replace(key.Tenant))
		}
		if recount[key] != final[key] {
			own = append(own, "definition")
		}
		row.cause = strings.Join(own, ",")
		if fast[key] != shouldBe[key] {
			row.cause = "unexplained"
		}
		want[key] = row
	}
	return want
}

func TestEveryDifferenceGetsItsCauseAndEveryLossIsFlagged(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		streamed, archived := troubled(random)
		s := fixture.NewSetup(t, 1+random.IntN(2))
		replay(t, s, fixture.OneFile(t, streamed))
		// The meter MAX changes before the backfill.
		s.Config = changed(t, "aggregation: MAX", "aggregation: MIN")
		fixture.Backfill(t, s, fixture.OneFile(t, archived))
		found := reconcileAll(t, s)

		want := wantedDivergence(streamed, archived)
		fixture.Equal(t, "divergence", want, divergence(t, s))
		causes := map[string]bool{}
		for key, row := range want {
			causes[row.cause] = true
			causes[key.Meter+" "+row.cause] = true
		}
		for _, cause := range []string{
			"late", "duplicate", "corrected", "definition", "late,definition", "SUM unexplained", "MAX unexplained",
		} {
			fixture.Equal(t, "some row is "+cause, true, causes[cause])
		}
		fixture.Equal(t, "findings on record", len(found.Findings), len(fixture.Rows(t, s, "SELECT * FROM findings")))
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
		replay(t, s, dir)
		fixture.Backfill(t, s, dir)
		fixture.Equal(t, "alarms", 0, len(reconcileAll(t, s).Findings))
		got, several := divergence(t, s), false
		for key, row := range got {
			got[key] = divergent{fast: row.fast, final: row.final}
			several = several || strings.Contains(row.cause, ",")
		}
		want := differing(model.Fast(history).Windows(), model.Final(history).Windows())
		if fmt.Sprint(want) != fmt.Sprint(got) || !several {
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
		r := work(tenant, "k", quantity)
		r.Arrival = model.Start.Add(arrival)
		messages := []files.Message{{ID: fmt.Sprint(head.Number), PublishTime: r.Arrival, Data: r.JSON()}}
		head = fixture.Must(a.Append(head, model.Start.Add(mark).UnixNano(), messages))(t)
	}
	deliver(0, "conflict", "5", 2*time.Second)
	deliver(10*time.Minute, "conflict", "3", time.Second)
	deliver(time.Hour, "missed", "8", time.Second)
	fixture.StreamUntil(t, s, dir, atOnce)
	fixture.Backfill(t, s, dir)
	fixture.Equal(t, "alarms", 0, len(reconcileAll(t, s).Findings))
	const query = "SELECT cause, fast_value, final_value, amounts FROM divergence WHERE meter = 'MAX' ORDER BY 1"
	want := [][]string{{"conflict", "5", "3", `{"conflict":"-2"}`}, {"missed", "", "8", `{"missed":"8"}`}}
	fixture.Equal(t, "divergence", want, fixture.Rows(t, s, query))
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
		return fixture.OneFile(t, []model.Record{fixture.CallAt(tenant, "k", 0, 0)})
	}
	paths := []string{call("seen"), call("first")}
	replay(t, s, paths[0])
	fixture.Backfill(t, s, paths...)
	fixture.Equal(t, "a refusal", "the webhook answered 403 Forbidden", reconcileAll(t, s).AlertError)
	pending := func() *reconcile.Reconciliation { return fixture.Must(reconcile.Pending(t.Context(), s))(t) }
	fixture.Equal(t, "sent by the next run, at its second try", 1, pending().Alerted)
	fixture.Equal(t, "days pending after that", 0, len(pending().Days))
	fixture.Backfill(t, s, append(paths, call("second"))...)
	fixture.Equal(t, "findings", 2, len(reconcileAll(t, s).Findings))
	reconcileAll(t, s)
	if !slices.Equal(tenants, []string{"first", "second"}) {
		t.Errorf("the webhook got %q", tenants)
	}
}

func TestAlarmsCountEventsWhoseValuesChanged(t *testing.T) {
	var records []model.Record
	for tenant, amends := range map[string]int{"few": 100, "many": 101} {
		for i := range 150 {
			r := work(tenant, fmt.Sprint(i), "1")
			records = append(records, r)
			if i < amends {
				r.Correction = "amend"
				r.CorrectedAt = model.Start.Add(time.Hour)
				r.Quantity = "1000"
				records = append(records, r)
			}
		}
	}
	s := fixture.NewSetup(t, 1)
	path := fixture.OneFile(t, records)
	replay(t, s, path)
	fixture.Backfill(t, s, path)
	reconcileAll(t, s)
	findings := fixture.Rows(t, s, "SELECT meter, tenant_id FROM findings")
	fixture.Equal(t, "findings", [][]string{{"SUM", "many"}}, findings)
}

func TestAFindingStandsOnceAndOnlyWhileItsRowsDo(t *testing.T) {
	seen := []model.Record{fixture.CallAt("a", "1", 0, 0), fixture.CallAt("a", "2", 5*time.Minute, 5*time.Minute)}
	lost := fixture.CallAt("a", "3", 5*time.Minute, 5*time.Minute)
	s := fixture.NewSetup(t, 1)
	whole := fixture.OneFile(t, append(seen, lost))
	partial := fixture.OneFile(t, seen)
	replay(t, s, partial)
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
	fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, partial), stream.Replace(true)))(t)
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
	first := fixture.OneFile(t, []model.Record{
		fixture.CallAt("a", "1", 0, 0),
		fixture.CallAt("a", "2", time.Minute, time.Minute),
	})
	second := fixture.OneFile(t, []model.Record{fixture.CallAt("a", "3", day, day)})
	s := fixture.NewSetup(t, 1)
	reconcile := func(from, to time.Duration) {
		span := calendar.Span{From: model.Start.Add(from).UnixNano(), To: model.Start.Add(to).UnixNano()}
		fixture.Must(reconcile.Run(t.Context(), s, span))(t)
	}
	replay(t, s, first, second)
	fixture.Equal(t, "without final numbers", "0", uncompared(t, s))
	fixture.Backfill(t, s, first, second)
	fixture.Equal(t, "at first", "2", uncompared(t, s))
	reconcile(0, time.Minute)
	fixture.Equal(t, "after one of the first day's windows", "2", uncompared(t, s))
	reconcile(time.Minute, 2*day)
	fixture.Equal(t, "after the rest", "0", uncompared(t, s))
	replay(t, s, second)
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
	atOnce := func(stream.Status) bool {
		whileRunning = cmp.Or(whileRunning, time.Now())
		return true
	}
	fixture.StreamUntil(t, s, dir, atOnce)
	fixture.Record(t, dir, []model.Record{fixture.CallAt("a", "1", 0, 0)}, model.Start.Add(time.Hour))
	whileRunning = time.Time{}
	fixture.StreamUntil(t, s, dir, atOnce)
	fixture.Backfill(t, s, fixture.OneFile(t, []model.Record{fixture.CallAt("a", "1", 0, 0)}))
	fixture.Equal(t, "at first", "1", uncompared(t, s))
	s.Now = func() time.Time { return whileRunning }
	reconcileAll(t, s)
	fixture.Equal(t, "after a reconcile that began before the stream stopped", "0", uncompared(t, s))
}
