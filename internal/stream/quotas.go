package stream

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"tallyline/internal/alerts"
	"tallyline/internal/run"
	"tallyline/io/archive"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
)

// watchQuotas sends alerts while a stream runs, and once more when stop is called. The stream
// begins at the watermark committed, and stores each later one in mark.
func watchQuotas(ctx context.Context, s run.Setup, committed int64, mark *atomic.Int64) (stop func()) {
	a := alerts.New(s)
	if a == nil {
		return func() {}
	}
	checked := committed // the watermark at the last check
	if !archive.Marked(committed) {
		checked = s.Now().UnixNano()
	}
	mark.Store(checked)
	days := s.Config.Calendar()
	check := func(ctx context.Context) error {
		reached := mark.Load()
		// Windows that had closed by the last check need no other. The hour allows for rows that were
		// then on their way.
		changed := calendar.Span{From: days.ClosedBefore(checked - int64(time.Hour)), To: s.Now().UnixNano() + 1}
		if err := a.Alert(ctx, calendar.Spans{changed}, nil); err != nil {
			return err
		}
		checked = reached
		return nil
	}
	interval := alerts.BilledQuotasEvery
	if a.Answers.Follows() {
		interval = alerts.QuotasEvery
	}
	running, end := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		run.Every(running, interval, func() {
			if err := check(running); err != nil && running.Err() == nil {
				notice.Printf("Cannot send quota alerts: %v. Trying again in %s.", err, interval)
			}
		})
	})
	return func() {
		defer a.Answers.Close()
		end()
		watching.Wait()
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
		defer cancel()
		if err := check(last); err != nil {
			notice.Printf("Cannot send quota alerts: %v. The next stream or backfill tries again.", err)
		}
	}
}
