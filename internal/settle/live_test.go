package settle_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/internal/demo"
	"tallyline/internal/settle"
	"tallyline/internal/stream"
	"tallyline/internal/testkit/books"
	"tallyline/internal/testkit/fixture"
	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/pipelines/runner"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

func TestAStreamStopsAtAnUnknownStatusAndLosesNothing(t *testing.T) {
	s, o := fixture.SettleSetup(t, 1)
	o.AsOf, o.Archive = newYear, t.TempDir()
	archiveChanges(t, o.Archive, time.Now(),
		documentLine("bill", "1", "a", newYear, 10, 1),
		`{"kind":"payment","id":"1","party_id":"a","date":"2026-01-01","amount":7,"currency":"USD","status":"booked"}`)
	topic := fixture.NewTopic(t)

	requireRefusal(t, s, o, `payment "booked"`)
	requireRows(t, s, "SELECT count(*) FROM arrears", row{"0"})

	s.Config.Settlement.Eligible = config.Statuses{"payment": {"booked"}}
	followUntil(t, s, o, topic, 2)
	requireRows(t, s, "SELECT party, open_amount FROM arrears", row{"a", "3"})
}

func TestAStreamRejectsATombstoneWithoutItsDeletion(t *testing.T) {
	s, o := fixture.SettleSetup(t, 1)
	o.AsOf, o.Archive = newYear, t.TempDir()
	now := time.Now()
	message := func(id, key, data string) files.Message {
		return files.Message{ID: id, PublishTime: now, OrderingKey: key, Data: []byte(data)}
	}
	a := fixture.Must(archive.Create(o.Archive))(t)
	for _, segment := range [][]files.Message{
		{message("1", `{"no":1}`, `{"kind":"payment","id":1,"__deleted":"true"}`)},
		{message("2", `{"no":2}`, ""), message("3", `{"no":1}`, ""), message("3", `{"no":1}`, "")},
	} {
		fixture.Must(a.Append(fixture.Must(a.Head())(t), now.UnixNano(), segment))(t)
	}

	summary := followUntil(t, s, o, fixture.NewTopic(t), 4)
	fixture.Equal(t, "skipped", 2, summary.Skipped)
	requireRows(t, s, "SELECT position, raw FROM rejects", row{"message 2", `{"no":2}`})

	settleFile(t, s, o, `{"kind":"payment","id":2,"__deleted":"true"}`)
	requireRows(t, s, "SELECT count(*) FROM rejects", row{"0"})
}

func TestARestoredArchiveIsReadAgainEvenIfItHasRegrown(t *testing.T) {
	s, o := fixture.SettleSetup(t, 1)
	o.AsOf, o.Archive = newYear, filepath.Join(t.TempDir(), "archive")
	topic := fixture.NewTopic(t)
	backup := filepath.Join(t.TempDir(), "backup")
	archiveChanges(t, o.Archive, newYear.Date(), documentLine("bill", "b", "p", newYear, 1000, 1))
	fixture.Check(t, os.CopyFS(backup, os.DirFS(o.Archive)))
	followUntil(t, s, o, topic, 1, []string{documentLine("payment", "first", "p", newYear, 500, 1)})
	settled := fixture.Must(fixture.Must(archive.Open(o.Archive))(t).Head())(t).Number

	o.Archive = backup
	for i := range settled + 1 {
		archiveChanges(t, o.Archive, newYear.Date(), documentLine("payment", fmt.Sprint(i), "p", newYear, 1, 1))
	}
	followUntil(t, s, o, topic, 1)
	requireRows(t, s, "SELECT cleared FROM bill_status", row{fmt.Sprint(501 + settled)})
}

func TestAStreamRefusesToPassUnsettledSegmentsThatAreGone(t *testing.T) {
	s, o := fixture.SettleSetup(t, 1)
	o.AsOf, o.Archive = newYear, t.TempDir()
	for i, day := range []calendar.Day{newYear, newYear, newYear + 1} {
		archiveChanges(t, o.Archive, day.Date(), documentLine("bill", fmt.Sprint(i), "a", newYear, 10, 1))
	}
	fixture.Must(fixture.Must(archive.Open(o.Archive))(t).Seal())(t)
	fixture.Check(t, os.RemoveAll(filepath.Join(o.Archive, newYear.String())))
	topic := fixture.NewTopic(t)

	for _, skipTo := range []int64{0, 2} {
		o.SkipTo = skipTo
		requireRefusal(t, s, o, "lacks the segments 1 to 2", "--skip-to 3")
	}
	requireRows(t, s, "SELECT count(*) FROM bill_status", row{"0"})

	o.SkipTo = 3
	followUntil(t, s, o, topic, 1)
	o.SkipTo = 0 // the next start needs no flag
	followUntil(t, s, o, topic, 0, []string{documentLine("bill", "3", "a", newYear, 10, 1)})
	requireRows(t, s, "SELECT bill_id FROM bill_status ORDER BY 1", row{"2"}, row{"3"})
}

func TestUsageAndChangesCannotShareAnArchive(t *testing.T) {
	s, o := fixture.SettleSetup(t, 1)
	topic := fixture.NewTopic(t)
	ofUsage := t.TempDir()
	ofChanges := t.TempDir()
	fixture.StreamUntil(t, s, ofUsage, func(stream.Status) bool { return true })
	o.Archive = ofChanges
	followUntil(t, s, o, topic, 0, []string{documentLine("bill", "1", "a", newYear, 10, 1)})

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	o.Subscription = demo.Subscription
	o.Archive = ofUsage
	o.Watch = func(status *settle.Summary) {
		if status.State == tables.Running {
			stop()
		}
	}
	if _, err := settle.Run(ctx, s, o); err == nil || !strings.Contains(err.Error(), "is the archive of stream-") {
		t.Errorf("settle gave %v", err)
	}
	ctx, stop = context.WithCancel(t.Context())
	defer stop()
	_, err := stream.Live(
		ctx,
		s,
		stream.Options{
			Subscription: demo.Subscription,
			Archive:      ofChanges,
			Delay:        time.Second,
			Watch:        func(stream.Status) { stop() },
		},
	)
	if err == nil || !strings.Contains(err.Error(), "is the archive of settle-") {
		t.Errorf("stream gave %v", err)
	}
}

// dropping is Prism, but its streams say that each tick is done without doing it.
type dropping struct {
	runner.Prism
	warehouse string
}

func (d dropping) Run(ctx context.Context, name string, p *beam.Pipeline) (err error) {
	opening, live := strings.CutSuffix(name, "-live")
	if !live {
		return d.Prism.Run(ctx, name, p)
	}
	reports := filepath.Join(d.warehouse, "staging", tables.Settle, opening, "reports")
	for segment := 1; segment < 100 && err == nil; segment++ {
		err = os.WriteFile(filepath.Join(reports, fmt.Sprint("finished-", segment)), nil, 0o666)
	}
	<-ctx.Done()
	return err
}

func (dropping) InProcess() bool { return false }

func TestATickThatLosesAChangeIsNotPublished(t *testing.T) {
	s, o := fixture.SettleSetup(t, 1)
	o.AsOf, o.Archive = newYear, t.TempDir()
	archiveChanges(t, o.Archive, time.Now(), documentLine("bill", "1", "a", newYear, 10, 1))
	topic := fixture.NewTopic(t)
	faulty := s
	faulty.Runner = dropping{warehouse: s.Warehouse.Location()}
	requireRefusal(t, faulty, o, "0 were accounted for")
	followUntil(t, s, o, topic, 1)
	requireRows(t, s, "SELECT party, open_amount FROM arrears", row{"a", "10"})
}

func TestAnArchiveThatIsReadAgainUnderOtherIDsCountsOnce(t *testing.T) {
	s, o := fixture.SettleSetup(t, 1)
	o.AsOf, o.Archive = newYear, t.TempDir()
	takeIDFrom := func(column string) {
		yaml := books.Config + "  tables: {bills: {kind: bill, fields: {id: $." + column + "}}}"
		s.Config = fixture.Must(config.Parse("test", []byte(yaml)))(t)
	}
	archiveChanges(t, o.Archive, time.Now(),
		`{"line":1,"ref":"B-1","party_id":"a","date":"2026-01-01","amount":10,"currency":"USD"}`)
	takeIDFrom("line")
	followUntil(t, s, o, fixture.NewTopic(t), 1)

	takeIDFrom("ref")
	o.Input = fixture.InputOf(t, o.Archive)
	if _, err := settle.Run(t.Context(), s, o); err == nil || !strings.Contains(err.Error(), "such as bill 1") {
		t.Fatalf("got %v", err)
	}
	o.Leftovers = settle.DeleteLeftovers
	fixture.Must(settle.Run(t.Context(), s, o))(t)
	requireRows(t, s, "SELECT bill_id, amount FROM bill_status", row{"B-1", "10"})
	requireCleared(t, s, o.AsOf)
}
