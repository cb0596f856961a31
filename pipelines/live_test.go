package pipelines_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tallyline/internal/model"
	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/notice"
	"tallyline/pipelines"
	"tallyline/pipelines/sample"
	"tallyline/schemas/calendar"
)

func newTopic(t *testing.T) *sample.Topic {
	t.Setenv("PUBSUB_EMULATOR_HOST", "") // restored afterwards
	topic := must(sample.NewTopic())(t)
	t.Cleanup(func() { _ = topic.Close() })
	return topic
}

// streamUntil runs a stream, and stops it as Ctrl-C would.
func streamUntil(t *testing.T, s pipelines.Setup, dir string, done func(pipelines.Status) bool) *pipelines.Summary {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	summary := must(s.Stream(ctx, pipelines.StreamOptions{
		Subscription: sample.Subscription, Archive: dir, Delay: 500 * time.Millisecond,
		Watch: func(status pipelines.Status) {
			if done(status) {
				stop()
			}
		},
	}))(t)
	if ctx.Err() == context.DeadlineExceeded {
		t.Fatal("the stream never got there")
	}
	return summary
}

// record writes a history into an archive in order of arrival, as a stream that kept up would have.
func record(t *testing.T, dir string, history []model.Record, complete time.Time) {
	a := must(archive.Create(dir))(t)
	head := must(a.Head())(t)
	if head.Number == 0 {
		head = must(a.Append(head, model.Start.Add(-time.Hour).UnixNano(), nil))(t)
	}
	for part := range slices.Chunk(history, 25) {
		var messages []files.Message
		for _, r := range part {
			messages = append(messages, files.Message{ID: fmt.Sprint(rand.Int64()), PublishTime: r.Arrival, Data: r.JSON()})
		}
		if head = must(a.Append(head, part[len(part)-1].Arrival.UnixNano(), messages))(t); head.Number%3 == 0 {
			must(a.Seal())(t)
		}
	}
	if !complete.IsZero() {
		must(a.Append(head, complete.UnixNano(), nil))(t)
	}
}

func byArrival(history []model.Record) []model.Record {
	slices.SortStableFunc(history, func(a, b model.Record) int { return a.Arrival.Compare(b.Arrival) })
	return history
}

// Each stream finds segments that its predecessor acknowledged but never processed.
func TestRestartsGiveWhatOneUnbrokenStreamGives(t *testing.T) {
	newTopic(t)
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		history := model.History(random, 1200, everything)
		for i := range 20 { // events that arrive long before they occur
			history = append(history, model.Record{
				Type: "call", Tenant: "a0", Key: fmt.Sprint("early", i), Status: "200", Occurred: model.Start.Add(38 * time.Minute), Arrival: model.Start,
			})
		}
		s, dir := newSetup(t, 1+random.IntN(3)), t.TempDir()
		atOnce := func(pipelines.Status) bool { return true } // before its watermark can leap to today
		record(t, dir, nil, time.Time{})
		streamUntil(t, s, dir, atOnce)
		byArrival(history)
		for done := 0; done < len(history); {
			next := min(done+200+random.IntN(500), len(history))
			record(t, dir, history[done:next], time.Time{})
			streamUntil(t, s, dir, atOnce)
			equal(t, fmt.Sprint("windows after ", next, " records"), model.Fast(history[:next]).Windows(), windows(t, s, "usage_fast"))
			done = next
		}
		equal(t, "late events", fmt.Sprint(model.Fast(history).Counts.Late), rows(t, s, "SELECT count(*) FROM late_events")[0][0])
	})
}

func TestARestartGoesOnWhereTheLastStreamOfARestoredArchiveEnded(t *testing.T) {
	newTopic(t)
	s, dir, backup := newSetup(t, 1), t.TempDir(), filepath.Join(t.TempDir(), "backup")
	atOnce := func(pipelines.Status) bool { return true }
	events := func(tenant string, n int) (history []model.Record) {
		for i := range n {
			at := model.Start.Add(time.Duration(i) * time.Second)
			history = append(history, model.Record{Type: "call", Tenant: tenant, Key: fmt.Sprint(i), Status: "200", Occurred: at, Arrival: at})
		}
		return history
	}
	record(t, dir, nil, time.Time{})
	check(t, os.CopyFS(backup, os.DirFS(dir)))
	streamUntil(t, s, dir, atOnce)
	record(t, dir, events("lost", 500), time.Time{})
	streamUntil(t, s, dir, atOnce)

	streamUntil(t, s, backup, atOnce)
	record(t, backup, events("kept", 600), time.Time{}) // under numbers that the lost ones had
	equal(t, "counted", int64(600), streamUntil(t, s, backup, atOnce).Counted)
}

func TestABacklogOfHoursInAnyOrderLosesNothing(t *testing.T) {
	topic, s, dir := newTopic(t), newSetup(t, 1), t.TempDir()
	var history []model.Record
	var deliveries []sample.Delivery
	for i := range 3000 {
		r := model.Record{Type: "work", Tenant: "a", Key: fmt.Sprint(i), Quantity: fmt.Sprint(i), Status: "200"}
		r.Arrival = model.Start.Add(time.Duration(i/10) * time.Minute)
		if r.Occurred = r.Arrival; i%7 == 6 {
			r.Occurred = r.Arrival.Add(-5 * time.Minute)
		}
		history, deliveries = append(history, r), append(deliveries, sample.Delivery{Arrival: r.Arrival, Record: string(r.JSON())})
	}
	topic.Backlog(deliveries)
	summary := streamUntil(t, s, dir, func(status pipelines.Status) bool { return status.Mark.After(model.Start.Add(6 * time.Hour)) })
	equal(t, "counts", model.Fast(history).Counts, countsOf(summary))
	equal(t, "fast windows", model.Fast(history).Windows(), windows(t, s, "usage_fast"))

	backfill(t, s, dir)
	equal(t, "final windows", model.Final(history).Windows(), windows(t, s, "usage_final"))
	found := must(s.Reconcile(t.Context(), calendar.Span{}))(t)
	if found.Causes["late"] == 0 || len(found.Causes) != 1 {
		t.Errorf("the causes are %v", found.Causes)
	}
}

func TestPoisonHoldsNothingUpAndCloudEventsCount(t *testing.T) {
	topic, s, dir := newTopic(t), newSetup(t, 1), t.TempDir()
	for _, data := range []string{"", "\x00\xff", "{", "[1]", strings.Repeat("[", 100_000)} {
		topic.Publish(sample.TopicName, []byte(data), nil)
	}
	topic.Publish(sample.TopicName, []byte(`{"quantity": 2.5}`), map[string]string{
		"ce-specversion": "1.0", "ce-type": "work", "ce-subject": "a", "ce-source": "s", "ce-id": "1",
	})
	streamUntil(t, s, dir, func(status pipelines.Status) bool { return status.Read >= 6 })
	const both = "SELECT (SELECT count(*) FROM rejects), (SELECT sum(value) FROM usage WHERE meter = 'SUM')"
	equal(t, "rejects and the sum", [][]string{{"5", "2.5"}}, rows(t, s, both))
	equal(t, "all acknowledged", true, topic.Drained())
	backfill(t, s, dir)
	equal(t, "the same after a backfill, to which the window is still open", [][]string{{"5", "2.5"}}, rows(t, s, both))
}

type notices struct {
	sync.Mutex
	strings.Builder
}

func (n *notices) Write(line []byte) (int, error) {
	n.Lock()
	defer n.Unlock()
	return n.Builder.Write(line)
}

func (n *notices) say(text string) bool {
	n.Lock()
	defer n.Unlock()
	return strings.Contains(n.String(), text)
}

func TestNothingIsAcknowledgedUntilItIsArchivedAndOutagesAreWaitedOut(t *testing.T) {
	topic, s, dir, log := newTopic(t), newSetup(t, 1), t.TempDir(), new(notices)
	notice.SendTo(log)
	defer notice.SendTo(os.Stderr)
	// A file in place of a folder fails each write, as a full disk would.
	journal, rowsDir := filepath.Join(dir, "journal"), filepath.Join(s.Warehouse.Location(), "live", "fast_rows")
	step := 0
	streamUntil(t, s, dir, func(status pipelines.Status) bool {
		switch {
		case step == 0 && !status.Mark.IsZero():
			check(t, os.Rename(journal, journal+"-away"))
			check(t, os.WriteFile(journal, nil, 0o666))
			check(t, os.MkdirAll(filepath.Dir(rowsDir), 0o777))
			check(t, os.WriteFile(rowsDir, nil, 0o666))
			topic.Publish(sample.TopicName, model.Record{Type: "call", Tenant: "a", Key: "k", Status: "200", Occurred: time.Now()}.JSON(), nil)
		case step == 1 && log.say("Cannot write to the archive"):
			equal(t, "acknowledged", false, topic.Drained())
			check(t, os.Remove(journal))
			check(t, os.Rename(journal+"-away", journal))
		case step == 2 && log.say("Cannot write to the warehouse") && topic.Drained():
			check(t, os.Remove(rowsDir))
		default:
			return log.say("Can write to the warehouse again")
		}
		step++
		return false
	})
	equal(t, "usage", [][]string{{"calls", "1"}}, rows(t, s, "SELECT meter, value FROM usage"))
}

func TestAMissingSubscriptionIsAnErrorAtOnce(t *testing.T) {
	newTopic(t)
	_, err := newSetup(t, 1).Stream(t.Context(), pipelines.StreamOptions{Subscription: "projects/demo/subscriptions/typo", Archive: t.TempDir()})
	if err == nil || !strings.Contains(err.Error(), "subscriptions/typo does not exist") {
		t.Errorf("got %v", err)
	}
}
