package alerts

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"tallyline/internal/run"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// owedFor is how long the next runs try to send the alerts that one could not.
const owedFor = 7 * 24 * time.Hour

// AfterRun sends the alerts of a backfill or a replay, and those that earlier ones could not send.
// The run's numbers stand whatever happens here, so a failure is only a notice.
func AfterRun(ctx context.Context, s run.Setup) {
	a := New(s)
	if a == nil {
		return
	}
	defer a.Answers.Close()
	if err := a.sendOwed(ctx); err != nil {
		notice.Printf("Cannot send quota alerts: %v. The next backfill or replay tries again.", err)
	}
}

func (a *Alerter) sendOwed(ctx context.Context) error {
	now := a.setup.Now().UnixNano()
	spans := []calendar.Span{{From: now, To: now + 1}}
	var receipts []string
	err := a.withLock(ctx, func(r *run.Run) error {
		var owed calendar.Spans
		owed, receipts = a.owed(r.Before)
		spans = append(spans, owed.Intersect(a.worthAlerting(r.NewestDay()))...)
		return nil
	})
	if err != nil {
		return err
	}
	return a.Alert(ctx, calendar.Union(spans...), receipts)
}

// owed returns the ranges of the recent runs that have no receipt yet, and the receipts that they
// are to get. A receipt is stored like an alert, and says that all of a run's alerts were sent.
func (a *Alerter) owed(catalog *tables.Catalog) (calendar.Spans, []string) {
	var spans []calendar.Span
	var receipts []string
	runs := catalog.LatestRuns()
	for _, id := range slices.Sorted(maps.Keys(runs)) {
		row := runs[id]
		receipt := fmt.Sprintf("quotas-after-%s-%d", id, row.Revision)
		if changedNumbers(row) && a.setup.Now().Sub(row.FinishedAt.Time()) < owedFor && !a.sent[receipt] {
			spans = append(spans, calendar.Span{From: row.RangeFrom.Nanos(), To: row.RangeTo.Nanos()})
			receipts = append(receipts, receipt)
		}
	}
	return calendar.Union(spans...), receipts
}

// changedNumbers reports whether a run has ended, and changed the usage of some range.
func changedNumbers(row tables.Run) bool {
	metered := row.Kind == tables.Backfill || row.Kind == tables.Stream
	tookEffect := row.State == tables.Published || row.State == tables.Reverted
	return metered && tookEffect && row.RangeFrom != nil && row.RangeTo != nil && row.FinishedAt != nil
}

// worthAlerting returns recent times and the warehouse's newest day, so that loading old history
// does not raise an alert for every month of it.
func (a *Alerter) worthAlerting(newest calendar.Day) calendar.Spans {
	recent := calendar.Span{From: a.setup.Now().Add(-owedFor).UnixNano(), To: calendar.Always.To}
	return calendar.Union(a.setup.Config.Calendar().Span(newest), recent)
}
