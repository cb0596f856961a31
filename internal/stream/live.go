// Package stream computes fast numbers, from a subscription or from a replay of files.
package stream

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/internal/run"
	"tallyline/io/archive"
	"tallyline/io/ingest"
	"tallyline/io/notice"
	"tallyline/io/reports"
	"tallyline/io/warehouse"
	"tallyline/pipelines"
	"tallyline/pipelines/runner"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/source/live"
)

// StreamOptions say where a live stream reads.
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

// Status is what a live stream has done since it started.
type Status struct {
	RunID string
	tally.Counts
	// Newest is the latest arrival read, and Mark the watermark. Both are zero at first.
	Newest, Mark time.Time
}

// Live computes fast numbers from Pub/Sub until ctx ends, and then finishes what it has received.
func Live(ctx context.Context, s run.Setup, o Options) (summary *run.Summary, err error) {
	if err := ingest.Await(ctx, o.Subscription); err != nil {
		return nil, err
	}
	err = s.WithRun(ctx, tables.Stream, func(r *run.Run) error {
		if successor, ok := r.Runner.(runner.Successor); ok {
			name, _, _ := strings.Cut(r.Warehouse.Location(), "?") // its options differ with each lock
			r.Runner = successor.Succeeding(name)
		}
		if !o.TakesOver {
			if err := stopOrphans(r); err != nil {
				return err
			}
		}
		if err := resume(ctx, r, o); err != nil {
			return err
		}
		if o.Detached {
			return detach(ctx, r)
		}
		defer watchQuotas(ctx, r, &o)()
		summary, err = stream(ctx, r, o)
		return err
	})
	return summary, err
}

// detach describes the job for another program to start, and leaves the lock to its workers.
func detach(ctx context.Context, r *run.Run) error {
	r.Job.Reports = "" // nobody would collect them
	err := r.Runner.Run(ctx, r.Job.RunID, livePipeline(r))
	if writer, ok := r.Writer.(warehouse.LockLeaver); ok && err == nil {
		return writer.LeaveLock(ctx)
	}
	return err
}

// stopOrphans asks the jobs to end that have outlived the programs that launched them. Until they do,
// they write the same numbers as this one. A runner.Successor also cancels them, since one that keeps
// failing never hears.
func stopOrphans(r *run.Run) error {
	if r.Runner.InProcess() {
		return nil
	}
	var orphans []tables.Run
	var stopped int64
	for _, earlier := range r.Before.Runs {
		if earlier.Kind == tables.Stream && earlier.State == tables.Running {
			orphans = append(orphans, earlier)
		} else if earlier.Kind == tables.Stream && earlier.State == tables.Stopped {
			stopped = max(stopped, earlier.Revision)
		}
	}
	for _, orphan := range orphans {
		if orphan.Revision <= stopped {
			continue
		}
		if err := reports.AskToStop(&job.Job{Reports: r.FolderOfRun(orphan.RunID, "reports")}); err != nil {
			return err
		}
	}
	return nil
}

func livePipeline(r *run.Run) *beam.Pipeline {
	return pipelines.Usage(r.Config, r.Job, func(s beam.Scope) (events, rejects, marks beam.PCollection) {
		return live.Subscription(s, r.Job)
	})
}

var errAllWritten = errors.New("the stream has written all that it read")

func stream(ctx context.Context, r *run.Run, o Options) (*run.Summary, error) {
	running, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() {
		if err := reports.AskToStop(&r.Job); err != nil {
			end(err)
		}
		time.AfterFunc(run.StopPatience, func() { end(errors.New("stopped before all was written; the next start writes it from the archive")) })
	})()
	var chores sync.WaitGroup
	collector := new(reports.Collector)
	chores.Go(func() {
		run.Every(running, time.Second, func() {
			// Flink keeps a job with checkpoints running after its source has ended.
			watch(r, collector, o.Watch)
			if ctx.Err() != nil && reports.AllWritten(&r.Job) {
				end(errAllWritten)
			}
		})
	})
	chores.Go(func() {
		run.Every(running, 2*time.Second, func() {
			_ = notice.Retry(running, "compact the warehouse", func() error { return r.Writer.Compact(running) })
		})
	})
	chores.Go(func() {
		run.Every(running, 6*time.Hour, func() {
			_ = notice.Retry(running, "delete expired detail", func() error { return r.ExpireDetail(running) })
		})
	})
	err := r.Runner.Run(running, r.Job.RunID, livePipeline(r))
	if ended, ok := errors.AsType[*runner.EndedError](err); ok && ended.Orderly() || errors.Is(err, errAllWritten) {
		err = nil
	}
	end(nil)
	chores.Wait()
	watch(r, collector, o.Watch)
	summary := r.Summarise(r.Report.Undated, calendar.Span{})
	summary.State = tables.Stopped
	if err != nil {
		r.Row.Error = new(err.Error())
	}
	// Even after a fault, what the stream has written stands.
	return summary, errors.Join(err, r.Publish(context.WithoutCancel(ctx), tables.Stopped, nil, &tables.Catalog{}))
}

// watch folds new reports into totals, which stay the same size however long the stream runs.
func watch(r *run.Run, collector *reports.Collector, tell func(Status)) {
	if err := collector.Collect(r.Job.Reports, r.Report); err != nil {
		notice.Printf("Cannot read the stream's status: %v", err)
	}
	r.Report.Undated = r.Report.Total(func(calendar.Day) bool { return true })
	clear(r.Report.Days)
	clear(r.Report.Windows)
	status := Status{RunID: r.Row.RunID, Counts: r.Report.Undated}
	if archive.Marked(r.Report.Newest) {
		status.Newest = time.Unix(0, r.Report.Newest)
	}
	if archive.Marked(r.Report.Mark) {
		status.Mark = time.Unix(0, r.Report.Mark)
	}
	if tell != nil {
		tell(status)
	}
}
