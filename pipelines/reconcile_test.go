package pipelines_test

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

	"tallyline/internal/model"
	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/web"
	"tallyline/pipelines"
	"tallyline/pipelines/answers"
	"tallyline/pipelines/claims"
	"tallyline/pipelines/dashboard"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
)

type divergent struct{ fast, final, cause string }

// divergence also checks that each row's amounts lead from its fast value to its final one.
func divergence(t *testing.T, s pipelines.Setup) map[model.Key]divergent {
	t.Helper()
	found := map[model.Key]divergent{}
	for _, r := range rows(t, s, "SELECT meter, tenant_id, window_start, dimensions, unit, fast_value, final_value, cause, amounts FROM divergence") {
		var amounts map[string]*big.Rat
		check(t, json.Unmarshal([]byte(r[8]), &amounts))
		sum, final := rat(r[5]), rat(r[6])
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

func rat(text string) *big.Rat {
	n, _ := new(big.Rat).SetString("0" + strings.TrimPrefix(text, "-"))
	if strings.HasPrefix(text, "-") {
		n.Neg(n)
	}
	return n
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
			again.Occurred, again.Arrival = at.Add(11*time.Minute), at.Add(11*time.Minute)
		case r.Tenant == "corrected":
			again.Correction, again.CorrectedAt = []string{"void", "amend"}[random.IntN(2)], at.Add(time.Hour)
			again.Quantity, again.Occurred = "7", at.Add(time.Duration(random.IntN(3))*time.Minute)
		case r.Tenant == "lost by stream":
			archived = append(archived, r)
			continue
		default:
			streamed = append(streamed, r)
			continue
		}
		streamed, archived = append(streamed, r, again), append(archived, r, again)
	}
	return streamed, archived
}

func TestEveryDifferenceGetsItsCauseAndEveryLossIsFlagged(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		streamed, archived := troubled(random)
		s := newSetup(t, 1+random.IntN(2))
		must(s.Replay(t.Context(), inputOf(t, oneFile(t, streamed))))(t)
		// The meter MAX changes before the backfill.
		s.Config = must(config.Parse("", []byte(strings.Replace(model.Config, "aggregation: MAX", "aggregation: MIN", 1))))(t)
		backfill(t, s, oneFile(t, archived))
		found := must(s.Reconcile(t.Context(), calendar.Span{}))(t)

		fast, shouldBe, recount, final := model.Fast(streamed).Windows(), model.Fast(archived).Windows(), model.Final(archived).Windows(), model.Final(archived).Windows()
		for key := range final {
			if minimum := key; key.Meter == "MAX" {
				minimum.Meter = "MIN"
				final[key] = final[minimum]
			}
		}
		want, causes := differing(fast, final), map[string]bool{}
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
			if row.cause = strings.Join(own, ","); fast[key] != shouldBe[key] {
				row.cause = "unexplained"
			}
			want[key], causes[row.cause], causes[key.Meter+" "+row.cause] = row, true, true
		}
		equal(t, "divergence", want, divergence(t, s))
		for _, cause := range []string{"late", "duplicate", "corrected", "definition", "late,definition", "SUM unexplained", "MAX unexplained"} {
			equal(t, "some row is "+cause, true, causes[cause])
		}
		equal(t, "findings on record", [][]string{{fmt.Sprint(len(found.Findings))}}, rows(t, s, "SELECT COUNT(*) FROM findings"))
		for _, finding := range found.Findings {
			if !strings.HasPrefix(finding.TenantID, "lost") {
				t.Errorf("an alarm for %+v", finding)
			}
		}
	})
}

func TestNothingIsUnexplainedWhenBothSidesHaveEverything(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		history, s := model.History(random, 2500, everything), newSetup(t, 1)
		dir := scattered(t, random, history)
		must(s.Replay(t.Context(), inputOf(t, dir)))(t)
		backfill(t, s, dir)
		equal(t, "alarms", 0, len(must(s.Reconcile(t.Context(), calendar.Span{}))(t).Findings))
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
	newTopic(t)
	s, dir := newSetup(t, 1), t.TempDir()
	record(t, dir, nil, time.Time{})
	atOnce := func(pipelines.Status) bool { return true }
	streamUntil(t, s, dir, atOnce)
	a := must(archive.Open(dir))(t)
	head := must(a.Head())(t)
	deliver := func(mark time.Duration, tenant, quantity string, arrival time.Duration) {
		r := model.Record{Type: "work", Tenant: tenant, Key: "k", Quantity: quantity, Status: "200", Occurred: model.Start, Arrival: model.Start.Add(arrival)}
		head = must(a.Append(head, model.Start.Add(mark).UnixNano(), []files.Message{{ID: fmt.Sprint(head.Number), PublishTime: r.Arrival, Data: r.JSON()}}))(t)
	}
	deliver(0, "conflict", "5", 2*time.Second)
	deliver(10*time.Minute, "conflict", "3", time.Second)
	deliver(time.Hour, "missed", "8", time.Second)
	streamUntil(t, s, dir, atOnce)
	backfill(t, s, dir)
	equal(t, "alarms", 0, len(must(s.Reconcile(t.Context(), calendar.Span{}))(t).Findings))
	equal(t, "divergence", [][]string{{"conflict", "5", "3", `{"conflict":"-2"}`}, {"missed", "", "8", `{"missed":"8"}`}},
		rows(t, s, "SELECT cause, fast_value, final_value, amounts FROM divergence WHERE meter = 'MAX' ORDER BY 1"))
}

func TestEachFindingReachesTheWebhookOnce(t *testing.T) {
	answers, tenants := []int{http.StatusForbidden, http.StatusServiceUnavailable}, []string{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(answers) > 0 {
			w.WriteHeader(answers[0])
			answers = answers[1:]
			return
		}
		var alert pipelines.Reconciliation
		if err := json.NewDecoder(r.Body).Decode(&alert); err != nil {
			t.Error(err)
		}
		for _, finding := range alert.Findings {
			tenants = append(tenants, finding.TenantID)
		}
	}))
	defer server.Close()
	s := newSetup(t, 1)
	s.Config.Alerts.Webhook = server.URL + "/secret"
	call := func(tenant string) string {
		return oneFile(t, []model.Record{{Type: "call", Tenant: tenant, Key: "k", Status: "200", Occurred: model.Start, Arrival: model.Start}})
	}
	paths := []string{call("seen"), call("first")}
	must(s.Replay(t.Context(), inputOf(t, paths[0])))(t)
	backfill(t, s, paths...)
	reconcile := func() *pipelines.Reconciliation { return must(s.Reconcile(t.Context(), calendar.Span{}))(t) }
	equal(t, "a refusal", "the webhook answered 403 Forbidden", reconcile().AlertError)
	pending := func() *pipelines.Reconciliation { return must(s.ReconcilePending(t.Context()))(t) }
	equal(t, "sent by the next run, at its second try", 1, pending().Alerted)
	equal(t, "days pending after that", 0, len(pending().Days))
	backfill(t, s, append(paths, call("second"))...)
	equal(t, "findings", 2, len(reconcile().Findings))
	if reconcile(); !slices.Equal(tenants, []string{"first", "second"}) {
		t.Errorf("the webhook got %q", tenants)
	}
}

func TestAlarmsCountEventsWhoseValuesChanged(t *testing.T) {
	var records []model.Record
	for tenant, amends := range map[string]int{"few": 100, "many": 101} {
		for i := range 150 {
			r := model.Record{Type: "work", Tenant: tenant, Key: fmt.Sprint(i), Quantity: "1", Status: "200", Occurred: model.Start, Arrival: model.Start}
			if records = append(records, r); i < amends {
				r.Correction, r.CorrectedAt, r.Quantity = "amend", model.Start.Add(time.Hour), "1000"
				records = append(records, r)
			}
		}
	}
	s, path := newSetup(t, 1), oneFile(t, records)
	must(s.Replay(t.Context(), inputOf(t, path)))(t)
	backfill(t, s, path)
	must(s.Reconcile(t.Context(), calendar.Span{}))(t)
	equal(t, "findings", [][]string{{"SUM", "many"}}, rows(t, s, "SELECT meter, tenant_id FROM findings"))
}

func TestAFindingStandsOnceAndOnlyWhileItsRowsDo(t *testing.T) {
	seen, lost := []model.Record{callAt("a", "1", 0, 0), callAt("a", "2", 5*time.Minute, 5*time.Minute)}, callAt("a", "3", 5*time.Minute, 5*time.Minute)
	s, whole := newSetup(t, 1), oneFile(t, append(seen, lost))
	must(s.Replay(t.Context(), inputOf(t, oneFile(t, seen))))(t)
	run := backfill(t, s, whole)
	window := calendar.Span{From: lost.Occurred.UnixNano(), To: lost.Occurred.Add(time.Minute).UnixNano()}
	findingsAfter := func(span calendar.Span) int {
		must(s.Reconcile(t.Context(), span))(t)
		return len(rows(t, s, "SELECT * FROM findings"))
	}
	equal(t, "at first", 1, findingsAfter(calendar.Span{}))
	equal(t, "after its window alone", 1, findingsAfter(window))
	must(s.ReplayReplacing(t.Context(), inputOf(t, whole)))(t)
	equal(t, "once that is mended", 0, findingsAfter(window))
	must(s.ReplayReplacing(t.Context(), inputOf(t, oneFile(t, seen))))(t)
	equal(t, "lost again", 1, findingsAfter(calendar.Span{}))
	must(s.RevertRun(t.Context(), run.RunID, claims.Consent{}))(t)
	equal(t, "with no final numbers", 0, findingsAfter(calendar.Span{}))
}

// uncompared is the number of days behind the dashboard's banner.
func uncompared(t *testing.T, s pipelines.Setup) string {
	site := &dashboard.Site{Config: s.Config, Answers: answers.New(s.Config, s.Warehouse, answers.Options{})}
	defer site.Answers.Close()
	all := site.Endpoints()
	status := all[slices.IndexFunc(all, func(e web.Endpoint) bool { return e.Path == "divergence/status" })]
	return must(status.Answer(t.Context(), web.Args{}))(t).Facts[0].Text
}

func TestADayIsUnreconciledUntilAllOfItsCurrentNumbersAreCompared(t *testing.T) {
	const day = 24 * time.Hour
	first, second := oneFile(t, []model.Record{callAt("a", "1", 0, 0), callAt("a", "2", time.Minute, time.Minute)}), oneFile(t, []model.Record{callAt("a", "3", day, day)})
	s := newSetup(t, 1)
	reconcile := func(from, to time.Duration) {
		must(s.Reconcile(t.Context(), calendar.Span{From: model.Start.Add(from).UnixNano(), To: model.Start.Add(to).UnixNano()}))(t)
	}
	must(s.Replay(t.Context(), inputOf(t, first, second)))(t)
	equal(t, "without final numbers", "0", uncompared(t, s))
	backfill(t, s, first, second)
	equal(t, "at first", "2", uncompared(t, s))
	reconcile(0, time.Minute)
	equal(t, "after one of the first day's windows", "2", uncompared(t, s))
	reconcile(time.Minute, 2*day)
	equal(t, "after the rest", "0", uncompared(t, s))
	must(s.Replay(t.Context(), inputOf(t, second)))(t)
	equal(t, "after a later stream", "1", uncompared(t, s))
	s.Config = changed(t, "  - {slug: users", "# {")
	reconcile(0, 2*day)
	equal(t, "with a retired meter", "0", uncompared(t, s))
}

func TestAStreamThatStopsLeavesItsOwnDaysReconciled(t *testing.T) {
	newTopic(t)
	s, dir := newSetup(t, 1), t.TempDir()
	record(t, dir, nil, time.Time{})
	var whileRunning time.Time
	atOnce := func(pipelines.Status) bool { whileRunning = cmp.Or(whileRunning, time.Now()); return true }
	streamUntil(t, s, dir, atOnce)
	record(t, dir, []model.Record{callAt("a", "1", 0, 0)}, model.Start.Add(time.Hour))
	whileRunning = time.Time{}
	streamUntil(t, s, dir, atOnce)
	backfill(t, s, oneFile(t, []model.Record{callAt("a", "1", 0, 0)}))
	equal(t, "at first", "1", uncompared(t, s))
	s.Now = func() time.Time { return whileRunning }
	must(s.Reconcile(t.Context(), calendar.Span{}))(t)
	equal(t, "after a reconcile that began before the stream stopped", "0", uncompared(t, s))
}
