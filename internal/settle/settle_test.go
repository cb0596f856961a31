package settle_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"tallyline/internal/demo"
	"tallyline/internal/run"
	"tallyline/internal/settle"
	"tallyline/internal/testkit/books"
	"tallyline/internal/testkit/fixture"
	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

type row = []string

func requireRows(t *testing.T, s run.Setup, query string, want ...row) {
	t.Helper()
	fixture.Equal(t, query, want, fixture.Rows(t, s, query))
}

func settleFile(t *testing.T, s run.Setup, o settle.Options, records ...string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "changes.jsonl")
	fixture.Check(t, os.WriteFile(path, []byte(strings.Join(records, "\n")), 0o666))
	o.Input = fixture.InputOf(t, path)
	summary := fixture.Must(settle.Run(t.Context(), s, o))(t)
	fixture.Equal(t, "rejects and conflicts", 0, summary.Rejected+summary.Conflict)
}

// followUntil follows a stream whose archive has some changes waiting. It publishes each batch once
// all before are settled, and stops once no party is behind.
func followUntil(
	t *testing.T, s run.Setup, o settle.Options, topic *demo.Topic, waiting int, batches ...[]string,
) *settle.Summary {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	o.Subscription = demo.Subscription
	o.Watch = func(status *settle.Summary) {
		switch {
		case status.State != tables.Running || status.Read < int64(waiting):
		case len(batches) == 0 && status.Behind == 0:
			stop()
		case len(batches) > 0:
			for _, record := range batches[0] {
				topic.Publish(demo.TopicName, []byte(record), nil)
			}
			waiting += len(batches[0])
			batches = batches[1:]
		}
	}
	summary := fixture.Must(settle.Run(ctx, s, o))(t)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.Fatalf("the stream read %d of %d changes", summary.Read, waiting)
	}
	fixture.Equal(t, "changes accounted for", summary.Read, summary.Disposed())
	return summary
}

// requireRefusal starts a change stream that must fail before it settles a change.
func requireRefusal(t *testing.T, s run.Setup, o settle.Options, phrases ...string) {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	o.Subscription = demo.Subscription
	o.Watch = func(status *settle.Summary) {
		if status.Read > 0 {
			stop()
		}
	}
	_, err := settle.Run(ctx, s, o)
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got %v, want an error with %q", err, phrase)
		}
	}
}

func archiveChanges(t *testing.T, dir string, mark time.Time, records ...string) {
	a := fixture.Must(archive.Create(dir))(t)
	message := files.Message{ID: "1", PublishTime: mark, Data: []byte(strings.Join(records, "\n"))}
	fixture.Must(a.Append(fixture.Must(a.Head())(t), mark.UnixNano(), []files.Message{message}))(t)
}

func TestSettlementIgnoresOrderRepeatsAndSplits(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		records, current := books.History(random, 600)
		s, o := fixture.SettleSetup(t, 1+random.IntN(4))
		for part := range slices.Chunk(books.Shuffled(random, records), 200+random.IntN(600)) {
			o.Rebuild = random.IntN(3) == 0
			settleFile(t, s, o, part...)
		}
		fixture.Equal(t, "the ledger", books.Expected(current), fixture.Must(books.Actual(t.Context(), s.Warehouse))(t))
	})
}

func TestHistoryAndChangeStreamOverlapFreely(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		records, current := books.History(random, 600)
		parts := slices.Collect(slices.Chunk(books.Shuffled(random, records), 160))
		s, o := fixture.SettleSetup(t, 1+random.IntN(4))
		topic, live := fixture.NewTopic(t), o
		live.Archive = t.TempDir()
		settleFile(t, s, o, parts[0]...)
		followUntil(t, s, live, topic, 0, parts[1])
		settleFile(t, s, o, parts[2]...)
		// A killed stream leaves changes so: acknowledged, but not settled.
		archiveChanges(t, live.Archive, time.Now(), parts[3]...)
		followUntil(t, s, live, topic, len(parts[3]), parts[4])
		fixture.Equal(t, "the ledger", books.Expected(current), fixture.Must(books.Actual(t.Context(), s.Warehouse))(t))

		o.Input = fixture.InputOf(t, live.Archive)
		again := fixture.Must(settle.Run(t.Context(), s, o))(t)
		fixture.Equal(t, "changes from the archive as a file", 0, again.Applied+again.PartiesChanged)
	})
}

func TestAChangeStreamFollowsTheCalendar(t *testing.T) {
	s, _ := fixture.SettleSetup(t, 1)
	s.Now = func() time.Time { return time.Date(2026, 3, 31, 12, 0, 0, 0, time.UTC) }
	o := settle.Options{}
	settleFile(t, s, o, `{"kind":"bill","id":"1","party_id":"a","date":"2026-01-31","amount":10,"currency":"USD"}`,
		`{"kind":"payment","id":"1","party_id":"a","date":"2026-04-01","amount":4,"currency":"USD"}`)
	requireRows(t, s, "SELECT open_amount, blocked FROM arrears", row{"10", "false"})
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	topic := fixture.NewTopic(t)
	clock := s
	now := s.Now()
	clock.Now = func() time.Time { return now }
	o.Subscription = demo.Subscription
	o.Archive = t.TempDir()
	o.Watch = func(status *settle.Summary) {
		switch {
		case status.State == tables.Running && now.Month() == time.March:
			now = now.Add(24 * time.Hour)
		case status.State == tables.Published && status.Behind == 1:
			topic.Publish(demo.TopicName, []byte(`{"kind":"bill"}`), nil)
		case status.Rejected > 0:
			stop()
		}
	}
	fixture.Must(settle.Run(ctx, clock, o))(t)
	requireRows(t, s, "SELECT open_amount, blocked FROM arrears", row{"6", "true"})
	requireRows(t, s, "SELECT count(*) FROM rejects", row{"1"})
	_, err := settle.Run(t.Context(), clock, settle.Options{AsOf: calendar.DayOf(s.Now())})
	if !errors.As(err, new(*settle.EarlierAsOfError)) {
		t.Errorf("settling as of March again gave %v", err)
	}
}

func TestRowsOfAChangeStreamCountOnceAndOnlyWithTheirProgress(t *testing.T) {
	s, o := fixture.SettleSetup(t, 1)
	settleFile(t, s, o)
	entry := []tables.Entry{{RunID: "settle-000001-live", Segment: 7, Party: "a", Action: tables.Apply}}
	for range 2 {
		fixture.Check(t, s.Warehouse.Append(t.Context(), func(dir string) ([]tally.Output, error) {
			path, err := rowfile.Write(dir, tables.EntryRows, entry)
			return []tally.Output{{Table: tables.EntryRows.Name, Path: path}}, err
		}))
	}
	for segment, want := range []string{"0", "1"} {
		fixture.Check(t, s.Warehouse.Append(t.Context(), func(dir string) ([]tally.Output, error) {
			progress := tables.Progress{RunID: entry[0].RunID, Segment: int64(6 + segment)}
			return rowfile.WriteCatalog(dir, &tables.Catalog{Progress: []tables.Progress{progress}})
		}))
		requireRows(t, s, "SELECT count(*) FROM settlement_entries", row{want})
	}
}
