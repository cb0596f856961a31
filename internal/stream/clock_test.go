package stream_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"tallyline/internal/backfill"
	"tallyline/internal/claims"
	"tallyline/internal/demo"
	"tallyline/internal/run"
	"tallyline/internal/stream"
	"tallyline/internal/testkit/fixture"
	"tallyline/io/archive"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// streamAhead leaves what a stream leaves that was right until an hour ago, and then had its clock 30 days ahead.
func streamAhead(t *testing.T, s run.Setup, dir string) (lastTrueMark time.Time) {
	lastTrueMark = time.Now().Add(-time.Hour).Truncate(time.Minute)
	sealCall(t, dir, "before", lastTrueMark.Add(-time.Hour))
	a := fixture.Must(archive.Open(dir))(t)
	head := fixture.Must(a.Append(fixture.Must(a.Head())(t), lastTrueMark.UnixNano(), nil))(t)
	head = fixture.Must(a.Append(head, time.Now().AddDate(0, 0, 30).UnixNano(), nil))(t)
	fixture.Must(a.Seal())(t)

	run := tables.Run{RunID: "stream-000001-fast", Kind: tables.Stream, Revision: 1, State: tables.Stopped}
	covered := calendar.Span{From: head.Since, To: s.Config.Calendar().ClosedBefore(head.Mark)}
	writer := fixture.Must(s.Warehouse.Lock(t.Context(), tables.Stream, warehouse.SettingsOf(s.Config), nil))(t)
	defer writer.Close()
	fixture.Check(t, writer.Publish(t.Context(), nil, &tables.Catalog{
		Runs:   []tables.Run{run},
		Claims: run.StreamClaims(s.Config, calendar.Union(covered)),
		Progress: []tables.Progress{
			{RunID: run.RunID, Archive: a.ID, Segment: head.Number, Through: tables.MicrosOf(head.Mark)},
		},
	}))
	return lastTrueMark
}

func TestAStreamRecoversFromAClockThatWasAhead(t *testing.T) {
	topic := fixture.NewTopic(t)
	s := fixture.NewSetup(t, 1)
	dir := t.TempDir()
	lastTrueMark := streamAhead(t, s, dir)
	_, err := run.OpenInput([]string{dir}, 1)
	errorHas(t, "input from the archive", err, "start the stream again")

	topic.Publish(demo.TopicName, punctualCall("after", time.Now()).JSON(), nil)
	summary := fixture.StreamUntil(t, s, dir, func(status stream.Status) bool { return status.Read > 0 })
	fixture.Equal(t, "counted and missed", []int64{1, 0}, []int64{summary.Counted, summary.Missed})

	fixture.Backfill(t, s, dir)
	mark := fixture.Must(fixture.Must(archive.Open(dir))(t).Head())(t).Mark // which a restart holds for a while
	closed := time.Unix(0, s.Config.Calendar().ClosedBefore(mark)).UTC()
	fixture.Equal(t, "whether the mark is true", true, mark >= lastTrueMark.UnixNano() && mark < time.Now().UnixNano())
	const ends = "SELECT kind, max(covered_to) <= TIMESTAMP '%s' FROM coverage GROUP BY 1 ORDER BY 1"
	fixture.Equal(t, "whether coverage ends at the mark", [][]string{{"backfill", "true"}, {"stream", "true"}},
		fixture.Rows(t, s, fmt.Sprintf(ends, closed.Format(time.DateTime))))
}

func TestAStreamRefusesWhileFinalNumbersOfTheFutureWouldHideItsOwn(t *testing.T) {
	fixture.NewTopic(t)
	s, dir := fixture.NewSetup(t, 1), t.TempDir()
	streamAhead(t, s, dir)
	ahead := s
	ahead.Now = func() time.Time { return time.Now().AddDate(0, 0, 30) }
	o := backfill.Options{Input: fixture.InputOf(t, fixture.OneFile(t, nil))}
	o.Range = s.Config.Calendar().Span(s.Config.Calendar().Day(time.Now().AddDate(0, 0, 2).UnixNano()))
	id := fixture.Must(backfill.Run(t.Context(), ahead, o))(t).RunID

	errorHas(t, "the stream", streamOnce(t, s, dir), "tallyline runs revert "+id)
	fixture.Must(backfill.RevertRun(t.Context(), s, id, claims.Consent{}))(t)
	fixture.Check(t, streamOnce(t, s, dir))
}

func TestARunningStreamStopsWhenItsClockFallsBehindItsMarks(t *testing.T) {
	fixture.NewTopic(t)
	s, dir := fixture.NewSetup(t, 1), t.TempDir()
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	_, err := stream.Live(ctx, s, stream.Options{
		Subscription: demo.Subscription, Archive: dir, Delay: 200 * time.Millisecond,
		Watch: func(status stream.Status) {
			if !status.Mark.IsZero() {
				a := fixture.Must(archive.Open(dir))(t)
				fixture.Must(a.Append(fixture.Must(a.Head())(t), time.Now().AddDate(0, 0, 30).UnixNano(), nil))(t)
			}
		},
	})
	errorHas(t, "the stream", err, "see that the clock is right")
}
