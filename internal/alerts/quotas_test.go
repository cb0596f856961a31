package alerts_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"tallyline/internal/demo"
	"tallyline/internal/run"
	"tallyline/internal/stream"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
	"tallyline/io/notice"
	"tallyline/schemas/config"
)

// inbox is a webhook that can be told to refuse.
type inbox struct {
	sync.Mutex
	got     []string
	accepts int    // how many more
	refuses string // a tenant
}

func (in *inbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	in.Lock()
	defer in.Unlock()
	var alert map[string]string
	err := json.NewDecoder(r.Body).Decode(&alert)
	if err != nil || in.accepts == 0 || alert["tenant_id"] == in.refuses {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	in.accepts--
	in.got = append(in.got, fmt.Sprint(alert["tenant_id"], " ", alert["threshold"], " of ", alert["quota"]))
}

func (in *inbox) accept(n int) {
	in.Lock()
	defer in.Unlock()
	in.accepts = n
}

func (in *inbox) all() []string {
	in.Lock()
	defer in.Unlock()
	return slices.Sorted(slices.Values(in.got))
}

func withQuota(t *testing.T, s run.Setup, limit int, webhook string) run.Setup {
	s.Config = fixture.Must(config.Parse("quotas", fmt.Appendf(nil,
		"%squotas: [{meter: calls, limit: %d, warnAt: [0.5]}]\nalerts: {webhook: %q}\n", model.Config,
		limit, webhook)))(t)
	return s
}

func newInbox(t *testing.T) (*inbox, string) {
	in := &inbox{accepts: 1000}
	server := httptest.NewServer(in)
	t.Cleanup(server.Close)
	return in, server.URL
}

func calls(tenant string, first, n int, at time.Time) (records []model.Record) {
	for i := range n {
		records = append(records, model.Record{
			Type: "call", Tenant: tenant, Key: fmt.Sprint(first + i), Status: "200", Occurred: at, Arrival: at,
		})
	}
	return records
}

func TestEachQuotaThresholdIsSentOnceByWhicheverRunCan(t *testing.T) {
	in, address := newInbox(t)
	s := withQuota(t, fixture.NewSetup(t, 1), 4, address)
	log := new(fixture.Notices)
	notice.SendTo(log)
	defer notice.SendTo(os.Stderr)
	first := fixture.OneFile(t, slices.Concat(calls("a", 0, 2, model.Start), calls("b", 0, 1, model.Start)))
	fixture.Must(stream.Replay(t.Context(), s, fixture.InputOf(t, first)))(t)
	fixture.Backfill(t, s, first)
	fixture.Equal(t, "after a replay and a backfill of the same", []string{"a 0.5 of 4"}, in.all())

	in.accept(1)
	second := fixture.OneFile(t, slices.Concat(calls("a", 2, 2, model.Start), calls("b", 1, 9, model.Start)))
	fixture.Backfill(t, s, first, second)
	fixture.Equal(t, "while the webhook refuses", []string{"a 0.5 of 4", "a 1 of 4"}, in.all())
	fixture.Equal(t, "the fault is told", true, log.Say("Cannot send quota alerts: the webhook answered 403"))

	in.accept(1000)
	for range 2 { // neither has any day to compute
		fixture.Backfill(t, s, first, second)
		fixture.Equal(t, "once it is back", []string{"a 0.5 of 4", "a 1 of 4", "b 0.5 of 4", "b 1 of 4"}, in.all())
	}

	fixture.Backfill(t, withQuota(t, s, 20, address), first, second, fixture.OneFile(t, calls("b", 10, 1, model.Start)))
	want := []string{"a 0.5 of 4", "a 1 of 4", "b 0.5 of 20", "b 0.5 of 4", "b 1 of 4"}
	fixture.Equal(t, "a new limit has thresholds of its own", want, in.all())
}

func TestARefusedQuotaAlertHoldsNoOtherBack(t *testing.T) {
	in, address := newInbox(t)
	in.refuses = "a"
	records := slices.Concat(calls("a", 0, 1, model.Start), calls("b", 0, 1, model.Start))
	fixture.Backfill(t, withQuota(t, fixture.NewSetup(t, 1), 2, address), fixture.OneFile(t, records))
	fixture.Equal(t, "alerts", []string{"b 0.5 of 2"}, in.all())
}

func TestOldHistoryRaisesQuotaAlertsOnlyForItsNewestPeriod(t *testing.T) {
	in, address := newInbox(t)
	at := time.Date(2025, 2, 10, 12, 0, 0, 0, time.UTC)
	records := slices.Concat(calls("old", 0, 1, at), calls("new", 0, 1, at.AddDate(0, 1, 0)))
	fixture.Backfill(t, withQuota(t, fixture.NewSetup(t, 1), 2, address), fixture.OneFile(t, records))
	fixture.Equal(t, "alerts", []string{"new 0.5 of 2"}, in.all())
}

func TestMoreQuotaAlertsThanOneRunRecords(t *testing.T) {
	in, address := newInbox(t)
	var records []model.Record
	for i := range 60 {
		records = append(records, calls(fmt.Sprint("t", i), 0, 1, model.Start)...)
	}
	s := withQuota(t, fixture.NewSetup(t, 1), 1, address)
	path := fixture.OneFile(t, records)
	input := fixture.InputOf(t, path)
	var both sync.WaitGroup
	var replayErr error
	both.Go(func() { _, replayErr = stream.Replay(t.Context(), s, input) })
	fixture.Backfill(t, s, path)
	both.Wait()
	fixture.Check(t, replayErr)
	fixture.Equal(t, "alerts, and distinct ones", []int{120, 120}, []int{len(in.all()), len(slices.Compact(in.all()))})
}

func TestARunningStreamSendsQuotaAlertsAndItsSuccessorNoRepeats(t *testing.T) {
	in, address := newInbox(t)
	topic := fixture.NewTopic(t)
	s := withQuota(t, fixture.NewSetup(t, 1), 4, address)
	dir := t.TempDir()
	now := time.Now()
	for round, want := range [][]string{{"a 0.5 of 4"}, {"a 0.5 of 4", "a 1 of 4"}} {
		records := calls("a", 2*round, 2, now)
		topic.Publish(demo.TopicName, model.Lines(records), nil)
		fixture.StreamUntil(t, s, dir, func(stream.Status) bool { return len(in.all()) >= len(want) })
		fixture.Equal(t, "alerts", want, in.all())
	}
	status := fixture.Rows(t, s, "SELECT tenant_id, used, quota, remaining FROM quota_status")
	fixture.Equal(t, "the view", [][]string{{"a", "4", "4", "0"}}, status)
}
