package pipelines

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/archive"
	"tallyline/io/notice"
	"tallyline/io/pubsub"
	"tallyline/io/reports"
	"tallyline/io/warehouse"
	"tallyline/pipelines/runner"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/live"
)

// StreamOptions say where a live stream reads.
type StreamOptions struct {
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

// stopPatience is how long a stream may take to write what it has.
const stopPatience = time.Minute

// Stream computes fast numbers from Pub/Sub until ctx ends, and then finishes what it has received.
func (s Setup) Stream(ctx context.Context, o StreamOptions) (summary *Summary, err error) {
	if err := pubsub.Await(ctx, o.Subscription); err != nil {
		return nil, err
	}
	err = s.withRun(ctx, tables.Stream, func(r *run) error {
		if successor, ok := r.Runner.(runner.Successor); ok {
			name, _, _ := strings.Cut(r.Warehouse.Location(), "?") // its options differ with each lock
			r.Runner = successor.Succeeding(name)
		}
		if !o.TakesOver {
			if err := r.stopOrphans(); err != nil {
				return err
			}
		}
		if err := r.resume(ctx, o); err != nil {
			return err
		}
		if o.Detached {
			return r.detach(ctx)
		}
		defer r.watchQuotas(ctx, &o)()
		summary, err = r.stream(ctx, o)
		return err
	})
	return summary, err
}

// detach describes the job for another program to start, and leaves the lock to its workers.
func (r *run) detach(ctx context.Context) error {
	r.job.Reports = "" // nobody would collect them
	err := r.Runner.Run(ctx, r.job.RunID, r.livePipeline())
	if writer, ok := r.writer.(warehouse.Bequeather); ok && err == nil {
		return writer.Bequeath(ctx)
	}
	return err
}

// stopOrphans asks the jobs to end that have outlived the programs that launched them. Until they do,
// they write the same numbers as this one. A runner.Successor also cancels them, since one that keeps
// failing never hears.
func (r *run) stopOrphans() error {
	if r.Runner.InProcess() {
		return nil
	}
	var orphans []tables.Run
	var stopped int64
	for _, earlier := range r.before.Runs {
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
		if err := reports.AskToStop(&job.Job{Reports: r.folderOfRun(orphan.RunID, "reports")}); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) livePipeline() *beam.Pipeline {
	return usage(r.Config, r.job, func(s beam.Scope) (events, rejects, marks beam.PCollection) {
		return live.Subscription(s, r.job)
	})
}

var errAllWritten = errors.New("the stream has written all that it read")

func (r *run) stream(ctx context.Context, o StreamOptions) (*Summary, error) {
	running, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() {
		if err := reports.AskToStop(&r.job); err != nil {
			end(err)
		}
		time.AfterFunc(stopPatience, func() { end(errors.New("stopped before all was written; the next start writes it from the archive")) })
	})()
	var chores sync.WaitGroup
	collector := new(reports.Collector)
	chores.Go(func() {
		every(running, time.Second, func() {
			// Flink keeps a job with checkpoints running after its source has ended.
			if r.watch(collector, o.Watch); ctx.Err() != nil && reports.AllWritten(&r.job) {
				end(errAllWritten)
			}
		})
	})
	chores.Go(func() {
		every(running, 2*time.Second, func() {
			_ = notice.Retry(running, "compact the warehouse", func() error { return r.writer.Compact(running) })
		})
	})
	chores.Go(func() {
		every(running, 6*time.Hour, func() {
			_ = notice.Retry(running, "delete expired detail", func() error { return r.expireDetail(running) })
		})
	})
	err := r.Runner.Run(running, r.job.RunID, r.livePipeline())
	if ended, ok := errors.AsType[*runner.EndedError](err); ok && ended.Orderly() || errors.Is(err, errAllWritten) {
		err = nil
	}
	end(nil)
	chores.Wait()
	r.watch(collector, o.Watch)
	summary := r.summarise(r.report.Undated, calendar.Span{})
	if summary.State = tables.Stopped; err != nil {
		r.row.Error = new(err.Error())
	}
	// Even after a fault, what the stream has written stands.
	return summary, errors.Join(err, r.publish(context.WithoutCancel(ctx), tables.Stopped, nil, &tables.Ledger{}))
}

func every(ctx context.Context, interval time.Duration, do func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
			do()
		}
	}
}

// watch folds new reports into totals, which stay the same size however long the stream runs.
func (r *run) watch(collector *reports.Collector, tell func(Status)) {
	if err := collector.Collect(r.job.Reports, r.report); err != nil {
		notice.Printf("Cannot read the stream's status: %v", err)
	}
	r.report.Undated = r.report.Total(func(calendar.Day) bool { return true })
	clear(r.report.Days)
	clear(r.report.Windows)
	status := Status{RunID: r.row.RunID, Counts: r.report.Undated}
	if archive.Marked(r.report.Newest) {
		status.Newest = time.Unix(0, r.report.Newest)
	}
	if archive.Marked(r.report.Mark) {
		status.Mark = time.Unix(0, r.report.Mark)
	}
	if tell != nil {
		tell(status)
	}
}
