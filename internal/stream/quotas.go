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

// watchQuotas sends alerts while a stream runs, and once more when stop is called.
func watchQuotas(ctx context.Context, r *run.Run, o *Options) (stop func()) {
	a := alerts.New(r.Setup)
	if a == nil {
		return func() {}
	}
	// Windows that had closed by the watermark of the last look, less a margin for the rows that were
	// then on their way, need no further look.
	var mark atomic.Int64
	mark.Store(r.Now().UnixNano())
	if archive.Marked(r.Job.Live.CommittedMark) {
		mark.Store(r.Job.Live.CommittedMark)
	}
	looked := mark.Load()
	tell := o.Watch
	days := r.Config.Calendar()
	o.Watch = func(status Status) {
		if !status.Mark.IsZero() {
			mark.Store(status.Mark.UnixNano())
		}
		if tell != nil {
			tell(status)
		}
	}
	look := func(ctx context.Context) error {
		reached := mark.Load()
		err := a.Alert(ctx, calendar.Spans{{From: days.ClosedBefore(looked - int64(time.Hour)), To: r.Now().UnixNano() + 1}}, nil)
		if err == nil {
			looked = reached
		}
		return err
	}
	interval := alerts.BilledQuotasEvery
	if a.Answers.Follows() {
		interval = alerts.QuotasEvery
	}
	running, end := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		run.Every(running, interval, func() {
			if err := look(running); err != nil && running.Err() == nil {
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
		if err := look(last); err != nil {
			notice.Printf("Cannot send quota alerts: %v. The next stream or backfill tries again.", err)
		}
	}
}
