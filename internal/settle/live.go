package settle

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"tallyline/internal/run"
	"tallyline/io/archive"
	"tallyline/io/notice"
	"tallyline/io/reports"
	"tallyline/pipelines"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear"
	"tallyline/transforms/clear/ledger"
	"tallyline/transforms/source/live"
)

// liveSuffix ends the id of a change stream's run.
const liveSuffix = "-live"

// FlinkOptions adds what a change stream needs to the options that the user gave. On Flink a tick
// waits for a checkpoint to move the source's watermark, and at each step for its bundle to end.
func FlinkOptions(given map[string]string) map[string]string {
	options := map[string]string{
		"checkpointing_interval":             "500",
		"finish_bundle_before_checkpointing": "true",
		"max_bundle_time_millis":             "50",
	}
	maps.Copy(options, given)
	return options
}

// changeStream is a second run under the lock of the opening one. Only this program publishes, so
// a job that outlives it does no harm.
type changeStream struct {
	run     *run.Run
	options *Options
	terms   *ledger.Terms
	index   *indexCache

	archive *archive.Archive
	feeder  *clear.Feeder
	total   *clear.Report // of the ticks published
	// reopen says that the stream is ending so that another opening run can follow.
	reopen bool
}

// settle follows the subscription until ctx ends, or until it returns errReopen.
func (c *changeStream) settle(ctx context.Context, behind map[string]bool) (*Summary, error) {
	if err := c.start(ctx, behind); err != nil {
		return nil, err
	}
	err := c.follow(ctx)
	if ctx.Err() == nil && errors.Is(c.index.orReopen(err), errReopen) {
		c.reopen = true
		err = nil
	}
	summary := c.status(tables.Stopped)
	if err != nil {
		c.run.SetError(err)
	}
	err = errors.Join(err, c.run.Publish(context.WithoutCancel(ctx), tables.Stopped, nil, &tables.Catalog{}))
	if err == nil && c.reopen && ctx.Err() == nil {
		return summary, errReopen
	}
	return summary, err
}

// start records the run, which goes on after the last segment that this warehouse has settled.
func (c *changeStream) start(ctx context.Context, behind map[string]bool) (err error) {
	r := c.run
	r.Job.RunID += liveSuffix
	r.Row.RunID = r.Job.RunID
	r.Row.FinishedAt = nil
	if c.archive, err = r.OpenArchive(c.options.Archive); err != nil {
		return err
	}
	settled, err := lastSettledSegment(c.archive, r.LastProgress(c.archive))
	if err != nil {
		return err
	}
	r.Job.Live = &job.Live{
		Subscription: c.options.Subscription,
		Archive:      c.archive.Dir,
		ArchiveID:    c.archive.ID,
		Warehouse:    r.Warehouse.Location(),
		Revision:     r.Row.Revision,
		Delay:        5 * time.Second,
		InProcess:    r.Runner.InProcess(),
		First:        settled + 1,
	}
	c.feeder = clear.NewFeeder(&r.Job, c.terms, c.archive, c.index.open, behind)
	c.feeder.SkipTo = c.options.SkipTo
	c.total = clear.NewReport()
	c.status(tables.Running)
	if err := emptyFolders(&r.Job); err != nil {
		return err
	}
	return r.Publish(ctx, tables.Running, nil, &tables.Catalog{})
}

// lastSettledSegment is zero if the archive has since been restored from a copy, so that its numbers are used again.
func lastSettledSegment(a *archive.Archive, last tables.Progress) (int64, error) {
	head, err := a.Head()
	if err != nil || last.Segment > head.Number {
		return 0, err
	}
	if last.Stamp == nil {
		return last.Segment, nil
	}
	cursor := a.NewCursor()
	defer cursor.Close()
	segment, _, err := cursor.Read(last.Segment)
	if err != nil || segment.Number == last.Segment && segment.Stamp() != *last.Stamp {
		return 0, err
	}
	return last.Segment, nil
}

// status also fills in the run's row.
func (c *changeStream) status(state string) *Summary {
	summary := summarise(c.run, c.terms.AsOf, c.total, state)
	summary.Behind = c.feeder.Behind()
	return summary
}

var (
	errJobEnded = errors.New("the runner has ended the job; start settle again, which loses nothing")
	errSlowStop = errors.New("stopped before all was settled; the next start settles it from the archive")
)

// follow settles the archive as it grows, until ctx ends or it is time to reopen. Then it finishes
// what it has received.
func (c *changeStream) follow(ctx context.Context) error {
	r := c.run
	// Receiving ends first. The job keeps running, for a while, to settle the last messages.
	receiving, stopReceiving := context.WithCancel(ctx)
	defer stopReceiving()
	running, endJob := context.WithCancelCause(context.WithoutCancel(ctx))
	unwatch := context.AfterFunc(ctx, func() { time.AfterFunc(run.StopPatience, func() { endJob(errSlowStop) }) })
	defer unwatch()

	var background sync.WaitGroup
	pipeline := pipelines.SettleChanges(r.Job, c.terms.Pack())
	background.Go(func() { endJob(cmp.Or(r.Runner.Run(running, r.Job.RunID, pipeline), errJobEnded)) })
	background.Go(func() {
		run.Every(running, 2*time.Second, func() {
			_ = notice.Retry(running, "compact the warehouse", func() error { return r.Writer.Compact(running) })
		})
	})
	err := live.Heads(receiving, &r.Job, r.Config, c.archive, func(head int64) error {
		if err := c.settleUpTo(running, head, receiving.Err() != nil); err != nil {
			return err
		}
		if c.reopen {
			stopReceiving()
		}
		c.options.Watch(c.status(tables.Running))
		return context.Cause(running)
	})

	// Nothing is on its way any more. Prism's job ends best by itself, and a cluster's has to be cancelled.
	if !r.Runner.InProcess() || reports.AskToStop(&r.Job) != nil {
		endJob(nil)
	}
	deadline := time.AfterFunc(5*time.Second, func() { endJob(nil) })
	defer deadline.Stop()
	background.Wait()
	return err
}

// settleUpTo runs ticks up to the archive's head, and decides whether it is time to reopen.
func (c *changeStream) settleUpTo(ctx context.Context, head int64, stopping bool) (err error) {
	// Each tick needs a segment of its own, so parties that are behind need one while no changes come.
	if c.feeder.Behind() > 0 && c.feeder.Next > head && !stopping {
		if head, err = appendEmptySegment(ctx, c.archive); err != nil {
			return err
		}
	}
	for c.feeder.Next <= head && !c.reopen {
		if err := c.tick(ctx, head); err != nil {
			return err
		}
		c.reopen = c.index.open.Crowded()
	}
	followsCalendar := c.options.AsOf == 0
	if followsCalendar && c.run.Config.Calendar().Day(c.run.Now().UnixNano()) > c.terms.AsOf {
		c.reopen = true
	}
	return nil
}

func appendEmptySegment(ctx context.Context, a *archive.Archive) (number int64, err error) {
	err = notice.Retry(ctx, "write to the archive", func() error {
		head, err := a.Head()
		if err != nil {
			return err
		}
		head, err = a.Append(head, 0, nil)
		number = head.Number
		return err
	})
	return number, err
}
