package stream_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tallyline/internal/demo"
	"tallyline/internal/reconcile"
	"tallyline/internal/stream"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
)

// atOnce stops a stream before its watermark can leap to today.
func atOnce(stream.Status) bool { return true }

// Each stream finds segments that its predecessor acknowledged but never processed.
func TestRestartsGiveWhatOneUnbrokenStreamGives(t *testing.T) {
	fixture.NewTopic(t)
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		history := model.History(random, 1200, fixture.Everything)
		for i := range 20 { // events that arrive long before they occur
			history = append(history, fixture.CallAt("a0", fmt.Sprint("early", i), 38*time.Minute, 0))
		}
		s := fixture.NewSetup(t, 1+random.IntN(3))
		dir := t.TempDir()
		fixture.Record(t, dir, nil, time.Time{})
		fixture.StreamUntil(t, s, dir, atOnce)
		fixture.ByArrival(history)
		for done := 0; done < len(history); {
			next := min(done+200+random.IntN(500), len(history))
			fixture.Record(t, dir, history[done:next], time.Time{})
			fixture.StreamUntil(t, s, dir, atOnce)
			want := model.Fast(history[:next]).Windows()
			fixture.Equal(t, fmt.Sprint("windows after ", next, " records"), want, fixture.Windows(t, s, "usage_fast"))
			done = next
		}
		late := fixture.Rows(t, s, "SELECT count(*) FROM late_events")[0][0]
		fixture.Equal(t, "late events", fmt.Sprint(model.Fast(history).Counts.Late), late)
	})
}

func TestARestartGoesOnWhereTheLastStreamOfARestoredArchiveEnded(t *testing.T) {
	fixture.NewTopic(t)
	s := fixture.NewSetup(t, 1)
	dir := t.TempDir()
	backup := filepath.Join(t.TempDir(), "backup")
	events := func(tenant string, n int) (history []model.Record) {
		for i := range n {
			at := time.Duration(i) * time.Second
			history = append(history, fixture.CallAt(tenant, fmt.Sprint(i), at, at))
		}
		return history
	}
	fixture.Record(t, dir, nil, time.Time{})
	fixture.Check(t, os.CopyFS(backup, os.DirFS(dir)))
	fixture.StreamUntil(t, s, dir, atOnce)
	fixture.Record(t, dir, events("lost", 500), time.Time{})
	fixture.StreamUntil(t, s, dir, atOnce)

	fixture.StreamUntil(t, s, backup, atOnce)
	fixture.Record(t, backup, events("kept", 600), time.Time{}) // under numbers that the lost ones had
	fixture.Equal(t, "counted", int64(600), fixture.StreamUntil(t, s, backup, atOnce).Counted)
}

func TestABacklogOfHoursInAnyOrderLosesNothing(t *testing.T) {
	topic := fixture.NewTopic(t)
	s := fixture.NewSetup(t, 1)
	dir := t.TempDir()
	var history []model.Record
	var deliveries []demo.Delivery
	for i := range 3000 {
		r := model.Record{Type: "work", Tenant: "a", Key: fmt.Sprint(i), Quantity: fmt.Sprint(i), Status: "200"}
		r.Arrival = model.Start.Add(time.Duration(i/10) * time.Minute)
		r.Occurred = r.Arrival
		if i%7 == 6 {
			r.Occurred = r.Arrival.Add(-5 * time.Minute)
		}
		history = append(history, r)
		deliveries = append(deliveries, demo.Delivery{Arrival: r.Arrival, Record: string(r.JSON())})
	}
	topic.Backlog(deliveries)
	caughtUp := func(status stream.Status) bool { return status.Mark.After(model.Start.Add(6 * time.Hour)) }
	summary := fixture.StreamUntil(t, s, dir, caughtUp)
	fixture.Equal(t, "counts", model.Fast(history).Counts, fixture.CountsOf(summary))
	fixture.Equal(t, "fast windows", model.Fast(history).Windows(), fixture.Windows(t, s, "usage_fast"))

	fixture.Backfill(t, s, dir)
	fixture.Equal(t, "final windows", model.Final(history).Windows(), fixture.Windows(t, s, "usage_final"))
	found := fixture.Must(reconcile.Run(t.Context(), s, calendar.Span{}))(t)
	if found.Causes["late"] == 0 || len(found.Causes) != 1 {
		t.Errorf("the causes are %v", found.Causes)
	}
}

func TestPoisonHoldsNothingUpAndCloudEventsCount(t *testing.T) {
	topic := fixture.NewTopic(t)
	s := fixture.NewSetup(t, 1)
	dir := t.TempDir()
	for _, data := range []string{"", "\x00\xff", "{", "[1]", strings.Repeat("[", 100_000)} {
		topic.Publish(demo.TopicName, []byte(data), nil)
	}
	topic.Publish(demo.TopicName, []byte(`{"quantity": 2.5}`), map[string]string{
		"ce-specversion": "1.0", "ce-type": "work", "ce-subject": "a", "ce-source": "s", "ce-id": "1",
	})
	fixture.StreamUntil(t, s, dir, func(status stream.Status) bool { return status.Read >= 6 })
	const both = "SELECT (SELECT count(*) FROM rejects), (SELECT sum(value) FROM usage WHERE meter = 'SUM')"
	want := [][]string{{"5", "2.5"}}
	fixture.Equal(t, "rejects and the sum", want, fixture.Rows(t, s, both))
	fixture.Equal(t, "all acknowledged", true, topic.Drained())
	fixture.Backfill(t, s, dir)
	fixture.Equal(t, "the same after a backfill, to which the window is still open", want, fixture.Rows(t, s, both))
}

func TestNothingIsAcknowledgedUntilItIsArchivedAndOutagesAreWaitedOut(t *testing.T) {
	topic := fixture.NewTopic(t)
	s := fixture.NewSetup(t, 1)
	dir := t.TempDir()
	log := new(fixture.Notices)
	notice.SendTo(log)
	defer notice.SendTo(os.Stderr)
	// A file in place of a folder fails each write, as a full disk would.
	journal := filepath.Join(dir, "journal")
	rowsDir := filepath.Join(s.Warehouse.Location(), "live", "fast_rows")
	step := 0
	fixture.StreamUntil(t, s, dir, func(status stream.Status) bool {
		switch {
		case step == 0 && !status.Mark.IsZero():
			fixture.Check(t, os.Rename(journal, journal+"-away"))
			fixture.Check(t, os.WriteFile(journal, nil, 0o666))
			fixture.Check(t, os.MkdirAll(filepath.Dir(rowsDir), 0o777))
			fixture.Check(t, os.WriteFile(rowsDir, nil, 0o666))
			call := model.Record{Type: "call", Tenant: "a", Key: "k", Status: "200", Occurred: time.Now()}
			topic.Publish(demo.TopicName, call.JSON(), nil)
		case step == 1 && log.Say("Cannot write to the archive"):
			fixture.Equal(t, "acknowledged", false, topic.Drained())
			fixture.Check(t, os.Remove(journal))
			fixture.Check(t, os.Rename(journal+"-away", journal))
		case step == 2 && log.Say("Cannot write to the warehouse") && topic.Drained():
			fixture.Check(t, os.Remove(rowsDir))
		default:
			return log.Say("Can write to the warehouse again")
		}
		step++
		return false
	})
	fixture.Equal(t, "usage", [][]string{{"calls", "1"}}, fixture.Rows(t, s, "SELECT meter, value FROM usage"))
}

func TestAMissingSubscriptionIsAnErrorAtOnce(t *testing.T) {
	fixture.NewTopic(t)
	options := stream.Options{Subscription: "projects/demo/subscriptions/typo", Archive: t.TempDir()}
	_, err := stream.Live(t.Context(), fixture.NewSetup(t, 1), options)
	errorHas(t, "the stream", err, "subscriptions/typo does not exist")
}
