package pipelines_test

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

	"tallyline/internal/books"
	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/warehouse/rowfile"
	"tallyline/pipelines"
	"tallyline/pipelines/sample"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

func settleSetup(t *testing.T, shards int) (pipelines.Setup, pipelines.SettleOptions) {
	s := newSetup(t, shards)
	s.Config = must(config.Parse("books", []byte(books.Config)))(t)
	return s, pipelines.SettleOptions{AsOf: calendar.DayOf(must(time.Parse(time.DateOnly, books.AsOf))(t))}
}

func settleFile(t *testing.T, s pipelines.Setup, o pipelines.SettleOptions, records ...string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "changes.jsonl")
	check(t, os.WriteFile(path, []byte(strings.Join(records, "\n")), 0o666))
	o.Input = inputOf(t, path)
	summary := must(s.Settle(t.Context(), o))(t)
	equal(t, "rejects and conflicts", 0, summary.Rejected+summary.Conflict)
}

// followUntil publishes the next of some batches of changes whenever all before are settled, and stops once no party is behind.
func followUntil(t *testing.T, s pipelines.Setup, o pipelines.SettleOptions, topic *sample.Topic, waiting int, batches ...[]string) *pipelines.SettleSummary {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	o.Subscription, o.Watch = sample.Subscription, func(status *pipelines.SettleSummary) {
		switch {
		case status.State != tables.Running || status.Read < int64(waiting):
		case len(batches) == 0 && status.Behind == 0:
			stop()
		case len(batches) > 0:
			for _, record := range batches[0] {
				topic.Publish(sample.TopicName, []byte(record), nil)
			}
			waiting, batches = waiting+len(batches[0]), batches[1:]
		}
	}
	summary := must(s.Settle(ctx, o))(t)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		t.Fatalf("the stream read %d of %d changes", summary.Read, waiting)
	}
	equal(t, "changes accounted for", summary.Read, summary.Disposed())
	return summary
}

func archiveChanges(t *testing.T, dir string, mark time.Time, records ...string) {
	a := must(archive.Create(dir))(t)
	must(a.Append(must(a.Head())(t), mark.UnixNano(), []files.Message{{ID: "1", PublishTime: mark, Data: []byte(strings.Join(records, "\n"))}}))(t)
}

func TestSettlementIgnoresOrderRepeatsAndSplits(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		records, current := books.History(random, 600)
		s, o := settleSetup(t, 1+random.IntN(4))
		for part := range slices.Chunk(books.Shuffled(random, records), 200+random.IntN(600)) {
			o.Rebuild = random.IntN(3) == 0
			settleFile(t, s, o, part...)
		}
		equal(t, "the ledger", books.Expected(current), must(books.Actual(t.Context(), s.Warehouse))(t))
	})
}

func TestHistoryAndChangeStreamOverlapFreely(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		records, current := books.History(random, 600)
		parts := slices.Collect(slices.Chunk(books.Shuffled(random, records), 160))
		s, o := settleSetup(t, 1+random.IntN(4))
		topic, live := newTopic(t), o
		live.Archive = t.TempDir()
		settleFile(t, s, o, parts[0]...)
		followUntil(t, s, live, topic, 0, parts[1])
		settleFile(t, s, o, parts[2]...)
		archiveChanges(t, live.Archive, time.Now(), parts[3]...) // as a killed stream leaves them: acknowledged, but not settled
		followUntil(t, s, live, topic, len(parts[3]), parts[4])
		equal(t, "the ledger", books.Expected(current), must(books.Actual(t.Context(), s.Warehouse))(t))

		o.Input = inputOf(t, live.Archive)
		again := must(s.Settle(t.Context(), o))(t)
		equal(t, "changes from the archive as a file", 0, again.Applied+again.PartiesChanged)
	})
}

func TestAChangeStreamFollowsTheCalendar(t *testing.T) {
	s, _ := settleSetup(t, 1)
	s.Now = func() time.Time { return time.Date(2026, 3, 31, 12, 0, 0, 0, time.UTC) }
	o := pipelines.SettleOptions{}
	settleFile(t, s, o, `{"kind":"bill","id":"1","party_id":"a","date":"2026-01-31","amount":10,"currency":"USD"}`,
		`{"kind":"payment","id":"1","party_id":"a","date":"2026-04-01","amount":4,"currency":"USD"}`)
	equal(t, "March", [][]string{{"10", "false"}}, rows(t, s, "SELECT open_amount, blocked FROM arrears"))
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	topic, clock, now := newTopic(t), s, s.Now()
	clock.Now = func() time.Time { return now }
	o.Subscription, o.Archive, o.Watch = sample.Subscription, t.TempDir(), func(status *pipelines.SettleSummary) {
		switch {
		case status.State == tables.Running && now.Month() == time.March:
			now = now.Add(24 * time.Hour)
		case status.State == tables.Published && status.Behind == 1:
			topic.Publish(sample.TopicName, []byte(`{"kind":"bill"}`), nil)
		case status.Rejected > 0:
			stop()
		}
	}
	must(clock.Settle(ctx, o))(t)
	equal(t, "April", [][]string{{"6", "true"}}, rows(t, s, "SELECT open_amount, blocked FROM arrears"))
	equal(t, "rejects", [][]string{{"1"}}, rows(t, s, "SELECT count(*) FROM rejects"))
	if _, err := clock.Settle(t.Context(), pipelines.SettleOptions{AsOf: calendar.DayOf(s.Now())}); !errors.As(err, new(*pipelines.EarlierAsOfError)) {
		t.Errorf("settling as of March again gave %v", err)
	}
}

func TestRowsOfAChangeStreamCountOnceAndOnlyWithTheirProgress(t *testing.T) {
	s, o := settleSetup(t, 1)
	settleFile(t, s, o)
	entry := []tables.Entry{{RunID: "settle-000001-live", Segment: 7, Party: "a", Action: tables.Apply}}
	for range 2 {
		check(t, s.Warehouse.Append(t.Context(), func(dir string) ([]tally.Output, error) {
			path, err := rowfile.Write(dir, tables.EntryRows, entry)
			return []tally.Output{{Table: tables.EntryRows.Name, Path: path}}, err
		}))
	}
	for segment, want := range []string{"0", "1"} {
		check(t, s.Warehouse.Append(t.Context(), func(dir string) ([]tally.Output, error) {
			return rowfile.WriteLedger(dir, &tables.Ledger{Progress: []tables.Progress{{RunID: entry[0].RunID, Segment: int64(6 + segment)}}})
		}))
		equal(t, "entries", [][]string{{want}}, rows(t, s, "SELECT count(*) FROM settlement_entries"))
	}
}
