// Package stream computes fast numbers, from a subscription or from a replay of files.
package stream

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/internal/run"
	"tallyline/io/ingest"
	"tallyline/io/notice"
	"tallyline/io/reports"
	"tallyline/io/warehouse"
	"tallyline/pipelines"
	"tallyline/pipelines/runner"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/source/live"
)

// Options say where a live stream reads.
type Options struct {
	Subscription string
	Archive      string
	// Delay is how long after its publish time a message may be delivered without being a backlog.
	Delay time.Duration
	// TakesOver says that the runner replaces a running job with this one.
	TakesOver bool
	// Detached says that the runner only describes the job, and another program starts it.
	Detached bool
	// Watch is told the stream's status about once a second.
	Watch func(Status)
}

// Live computes fast numbers from a subscription until ctx ends, and then finishes what it has received.
func Live(ctx context.Context, s run.Setup, o Options) (summary *run.Summary, err error) {
	if err := ingest.Await(ctx, o.Subscription); err != nil {
		return nil, err
	}
	if o.Watch == nil {
		o.Watch = func(Status) {}
	}
	err = s.WithRun(ctx, tables.Stream, func(r *run.Run) (err error) {
		summary, err = runLive(ctx, r, o)
		return err
	})
	return summary, err
}

func runLive(ctx context.Context, r *run.Run, o Options) (*run.Summary, error) {
	if successor, ok := r.Runner.(runner.Successor); ok {
		name, _, _ := strings.Cut(r.Warehouse.Location(), "?") // its options differ with each lock
		r.Runner = successor.Succeeding(name)
	}
	if !o.TakesOver && !r.Runner.InProcess() {
		if err := stopOrphans(r); err != nil {
			return nil, err
		}
	}
	if err := resume(ctx, r, o); err != nil {
		return nil, err
	}
	if o.Detached {
		return nil, detach(ctx, r)
	}
	var mark atomic.Int64
	stopAlerts := watchQuotas(ctx, r.Setup, r.Job.Live.CommittedMark, &mark)
	defer stopAlerts()
	err := runPipeline(ctx, r, func(status Status) {
		if !status.Mark.IsZero() {
			mark.Store(status.Mark.UnixNano())
		}
		o.Watch(status)
	})
	summary := r.Summarise(r.Report.Undated, calendar.Span{})
	summary.State = tables.Stopped
	if err != nil {
		r.SetError(err)
	}
	// Even after a fault, what the stream has written stands.
	return summary, errors.Join(err, r.Publish(context.WithoutCancel(ctx), tables.Stopped, nil, &tables.Catalog{}))
}

// detach describes the job for another program to start, and leaves the lock to its workers.
func detach(ctx context.Context, r *run.Run) error {
	r.Job.Reports = "" // nobody would collect them
	if err := r.Runner.Run(ctx, r.Job.RunID, livePipeline(r.Config, r.Job)); err != nil {
		return err
	}
	if writer, ok := r.Writer.(warehouse.LockLeaver); ok {
		return writer.LeaveLock(ctx)
	}
	return nil
}

// stopOrphans asks earlier jobs to end, if they have outlived the programs that launched them. Until
// they do, they write the same numbers as this one. A runner.Successor also cancels them, since a job
// that keeps failing never sees the request.
func stopOrphans(r *run.Run) error {
	var lastStopped int64
	for _, earlier := range r.Before.Runs {
		if earlier.Kind == tables.Stream && earlier.State == tables.Stopped {
			lastStopped = max(lastStopped, earlier.Revision)
		}
	}
	for _, earlier := range r.Before.Runs {
		if earlier.Kind != tables.Stream || earlier.State != tables.Running || earlier.Revision <= lastStopped {
			continue
		}
		if err := reports.AskToStop(&job.Job{Reports: r.FolderOfRun(earlier.RunID, "reports")}); err != nil {
			return err
		}
	}
	return nil
}

func livePipeline(c *config.Config, j job.Job) *beam.Pipeline {
	return pipelines.Usage(c, j, func(s beam.Scope) (events, rejects, marks beam.PCollection) {
		return live.Subscription(s, j)
	})
}

var (
	errAllWritten = errors.New("the stream has written all that it read")
	errSlowToStop = errors.New("stopped before all was written; the next start writes it from the archive")
)

// runPipeline runs the job until ctx ends and all that it has read is written. Meanwhile it reports
// the status, and keeps the warehouse tidy.
func runPipeline(ctx context.Context, r *run.Run, watch func(Status)) error {
	running, end := context.WithCancelCause(context.WithoutCancel(ctx))
	cancelStop := context.AfterFunc(ctx, func() {
		if err := reports.AskToStop(&r.Job); err != nil {
			end(err)
		}
		time.AfterFunc(run.StopPatience, func() { end(errSlowToStop) })
	})
	defer cancelStop()

	var background sync.WaitGroup
	every := func(interval time.Duration, do func()) {
		background.Go(func() { run.Every(running, interval, do) })
	}
	collector := new(reports.Collector)
	every(time.Second, func() {
		watch(collectStatus(collector, &r.Job, r.Report))
		// Flink keeps a job with checkpoints running after its source has ended.
		if ctx.Err() != nil && reports.AllWritten(&r.Job) {
			end(errAllWritten)
		}
	})
	every(2*time.Second, func() {
		_ = notice.Retry(running, "compact the warehouse", func() error { return r.Writer.Compact(running) })
	})
	every(6*time.Hour, func() {
		_ = notice.Retry(running, "delete expired detail", func() error { return r.ExpireDetail(running) })
	})

	err := r.Runner.Run(running, r.Job.RunID, livePipeline(r.Config, r.Job))
	end(nil)
	background.Wait()
	watch(collectStatus(collector, &r.Job, r.Report))
	if ended, ok := errors.AsType[*runner.EndedError](err); ok && ended.Orderly() || errors.Is(err, errAllWritten) {
		return nil
	}
	return err
}
