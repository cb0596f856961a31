package pipelines_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"tallyline/io/archive"
	"tallyline/io/warehouse"
	"tallyline/pipelines"
	"tallyline/pipelines/claims"
	"tallyline/pipelines/sample"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// streamAhead leaves what a stream leaves that was right until an hour ago, and then had its clock 30 days ahead.
func streamAhead(t *testing.T, s pipelines.Setup, dir string) (lastTrueMark time.Time) {
	lastTrueMark = time.Now().Add(-time.Hour).Truncate(time.Minute)
	sealCall(t, dir, "before", lastTrueMark.Add(-time.Hour))
	a := must(archive.Open(dir))(t)
	head := must(a.Append(must(a.Head())(t), lastTrueMark.UnixNano(), nil))(t)
	head = must(a.Append(head, time.Now().AddDate(0, 0, 30).UnixNano(), nil))(t)
	must(a.Seal())(t)

	run := tables.Run{RunID: "stream-000001-fast", Kind: tables.Stream, Revision: 1, State: tables.Stopped}
	covered := calendar.Span{From: head.Since, To: s.Config.Calendar().ClosedBefore(head.Mark)}
	writer := must(s.Warehouse.Lock(t.Context(), tables.Stream, warehouse.SettingsOf(s.Config), nil))(t)
	defer writer.Close()
	check(t, writer.Publish(t.Context(), nil, &tables.Ledger{
		Runs:     []tables.Run{run},
		Claims:   run.StreamClaims(s.Config, calendar.Union(covered)),
		Progress: []tables.Progress{{RunID: run.RunID, Archive: a.ID, Segment: head.Number, Through: tables.MicrosOf(head.Mark)}},
	}))
	return lastTrueMark
}

func TestAStreamRecoversFromAClockThatWasAhead(t *testing.T) {
	topic, s, dir := newTopic(t), newSetup(t, 1), t.TempDir()
	lastTrueMark := streamAhead(t, s, dir)
	_, err := pipelines.OpenInput([]string{dir}, 1)
	errorHas(t, "input from the archive", err, "start the stream again")

	topic.Publish(sample.TopicName, punctualCall("after", time.Now()).JSON(), nil)
	summary := streamUntil(t, s, dir, func(status pipelines.Status) bool { return status.Read > 0 })
	equal(t, "counted and missed", []int64{1, 0}, []int64{summary.Counted, summary.Missed})

	backfill(t, s, dir)
	mark := must(must(archive.Open(dir))(t).Head())(t).Mark // which a restart holds for a while
	closed := time.Unix(0, s.Config.Calendar().ClosedBefore(mark)).UTC()
	equal(t, "whether the mark is true", true, mark >= lastTrueMark.UnixNano() && mark < time.Now().UnixNano())
	const ends = "SELECT kind, max(covered_to) <= TIMESTAMP '%s' FROM coverage GROUP BY 1 ORDER BY 1"
	equal(t, "whether coverage ends at the mark", [][]string{{"backfill", "true"}, {"stream", "true"}},
		rows(t, s, fmt.Sprintf(ends, closed.Format(time.DateTime))))
}

func TestAStreamRefusesWhileFinalNumbersOfTheFutureWouldHideItsOwn(t *testing.T) {
	newTopic(t)
	s, dir := newSetup(t, 1), t.TempDir()
	streamAhead(t, s, dir)
	ahead := s
	ahead.Now = func() time.Time { return time.Now().AddDate(0, 0, 30) }
	o := pipelines.BackfillOptions{Input: inputOf(t, oneFile(t, nil))}
	o.Range = s.Config.Calendar().Span(s.Config.Calendar().Day(time.Now().AddDate(0, 0, 2).UnixNano()))
	id := must(ahead.Backfill(t.Context(), o))(t).RunID

	errorHas(t, "the stream", streamOnce(t, s, dir), "tallyline runs revert "+id)
	must(s.RevertRun(t.Context(), id, claims.Consent{}))(t)
	check(t, streamOnce(t, s, dir))
}

func TestARunningStreamStopsWhenItsClockFallsBehindItsMarks(t *testing.T) {
	newTopic(t)
	s, dir := newSetup(t, 1), t.TempDir()
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	_, err := s.Stream(ctx, pipelines.StreamOptions{
		Subscription: sample.Subscription, Archive: dir, Delay: 200 * time.Millisecond,
		Watch: func(status pipelines.Status) {
			if !status.Mark.IsZero() {
				a := must(archive.Open(dir))(t)
				must(a.Append(must(a.Head())(t), time.Now().AddDate(0, 0, 30).UnixNano(), nil))(t)
			}
		},
	})
	errorHas(t, "the stream", err, "see that the clock is right")
}
