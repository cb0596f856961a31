package settle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/internal/run"
	"tallyline/io/archive"
	"tallyline/io/blob"
	"tallyline/io/notice"
	"tallyline/io/reports"
	"tallyline/io/warehouse/sink"
	"tallyline/pipelines"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/clear"
	"tallyline/transforms/source/live"
)

// changeStream is a second run under the lock of the opening one. Only this program publishes, so a job
// that outlives it does no harm.
type changeStream struct {
	*settling
	archive *archive.Archive
	feeder  *clear.Feeder
	total   *clear.Report
	watch   func(*Summary)
}

func (r *settling) follow(ctx context.Context, o Options) (*Summary, error) {
	r.Job.RunID += "-live"
	r.Row.RunID = r.Job.RunID
	r.Row.FinishedAt = nil
	c := &changeStream{settling: r, total: clear.NewReport(), watch: o.Watch}
	if err := c.resume(o); err != nil {
		return nil, err
	}
	c.feeder = clear.NewFeeder(&r.Job, r.terms, c.archive, r.index, r.behind)
	c.feeder.SkipTo = o.SkipTo
	c.status(tables.Running)
	if err := cmp.Or(c.clearScratch(), r.Publish(ctx, tables.Running, nil, &tables.Catalog{})); err != nil {
		return nil, err
	}
	reopen, err := c.follow(ctx, o.AsOf == 0)
	if ctx.Err() == nil && errors.Is(r.orReopen(err), errReopen) {
		reopen, err = true, nil
	}
	summary := c.status(tables.Stopped)
	if err != nil {
		r.Row.Error = new(err.Error())
	}
	if err = errors.Join(err, r.Publish(context.WithoutCancel(ctx), tables.Stopped, nil, &tables.Catalog{})); err == nil && reopen && ctx.Err() == nil {
		err = errReopen
	}
	return summary, err
}

// status also fills in the run's row.
func (c *changeStream) status(state string) *Summary {
	summary := summariseSettlement(c.settling.Run, c.terms, c.total, state)
	summary.Behind = c.feeder.Behind()
	return summary
}

// resume goes on after the last segment that this warehouse has settled, or from the archive's start.
func (c *changeStream) resume(o Options) (err error) {
	if c.archive, err = c.OpenArchive(o.Archive); err != nil {
		return err
	}
	settled, err := c.lastSettledSegment()
	c.Job.Live = &job.Live{
		Subscription: o.Subscription, Archive: c.archive.Dir, ArchiveID: c.archive.ID, Warehouse: c.Warehouse.Location(), Revision: c.Row.Revision,
		Delay: 5 * time.Second, InProcess: c.Runner.InProcess(), First: settled + 1,
	}
	return err
}

// lastSettledSegment is zero if the archive was restored from a copy since, so that its numbers are used again.
func (c *changeStream) lastSettledSegment() (int64, error) {
	last := c.LastProgress(c.archive)
	head, err := c.archive.Head()
	if err != nil || last.Segment > head.Number {
		return 0, err
	}
	if last.Stamp == nil {
		return last.Segment, nil
	}
	cursor := c.archive.NewCursor()
	defer cursor.Close()
	segment, _, err := cursor.Read(last.Segment)
	if err != nil || segment.Number == last.Segment && segment.Stamp() != *last.Stamp {
		return 0, err
	}
	return last.Segment, nil
}

var errJobEnded = errors.New("the runner has ended the job; start settle again, which loses nothing")

// follow settles the archive as it grows, until ctx ends or it is time to reopen. Then it finishes what it has received.
func (c *changeStream) follow(ctx context.Context, daily bool) (reopen bool, err error) {
	running, end := context.WithCancelCause(context.WithoutCancel(ctx))
	receiving, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(run.StopPatience, func() { end(errors.New("stopped before all was settled; the next start settles it from the archive")) })
	})()
	var chores sync.WaitGroup
	pipeline := pipelines.Settlement(c.Job, c.terms.Pack(), func(s beam.Scope) (versions, parties beam.PCollection) { return clear.Ticks(s, c.Job) })
	chores.Go(func() { end(cmp.Or(c.Runner.Run(running, c.Job.RunID, pipeline), errJobEnded)) })
	chores.Go(func() {
		run.Every(running, 2*time.Second, func() {
			_ = notice.Retry(running, "compact the warehouse", func() error { return c.Writer.Compact(running) })
		})
	})
	err = live.Heads(receiving, &c.Job, c.Config, c.archive, func(head int64) (err error) {
		if c.feeder.Behind() > 0 && c.feeder.Next > head && receiving.Err() == nil {
			if head, err = c.addSegment(running); err != nil {
				return err
			}
		}
		for c.feeder.Next <= head && !reopen {
			if err := c.tick(running, head); err != nil {
				return err
			}
			reopen = c.index.Crowded()
		}
		reopen = reopen || daily && c.Config.Calendar().Day(c.Now().UnixNano()) > c.terms.AsOf
		if reopen {
			stop()
		}
		c.watch(c.status(tables.Running))
		return context.Cause(running)
	})
	// Nothing is on its way any more. Prism's job ends best by itself, and a cluster's has to be cancelled.
	if !c.Runner.InProcess() || reports.AskToStop(&c.Job) != nil {
		end(nil)
	}
	defer time.AfterFunc(5*time.Second, func() { end(nil) }).Stop()
	chores.Wait()
	return reopen, err
}

// addSegment lets parties that are behind be cleared while no changes come, since each tick needs a segment of its own.
func (c *changeStream) addSegment(ctx context.Context) (number int64, err error) {
	err = notice.Retry(ctx, "write to the archive", func() error {
		head, err := c.archive.Head()
		if err == nil {
			head, err = c.archive.Append(head, 0, nil)
		}
		number = head.Number
		return err
	})
	return number, err
}

// unsavedBytes, of some 50,000 changes, bounds what the next start must add to the index from the warehouse.
const unsavedBytes = 4 << 20

// tick settles some segments. Their rows count only once the progress is in.
func (c *changeStream) tick(ctx context.Context, head int64) error {
	report, err := c.feeder.Feed(ctx, head)
	if err != nil || report == nil {
		return err
	}
	if changes := &report.Changes; changes.Read != changes.Disposed() { // no start would read them again
		return fmt.Errorf("internal error: %d changes were read, but %d were accounted for; start settle again, which loses nothing", changes.Read, changes.Disposed())
	}
	// Going on would put a party that may have paid in arrears.
	if err := report.Census.CheckStatuses(); err != nil {
		return fmt.Errorf("%w; then start settle again, which goes on from the archive and loses nothing", err)
	}
	progress := tables.Progress{
		RunID: c.Job.RunID, Archive: c.archive.ID, Segment: c.feeder.Next - 1, Stamp: new(c.feeder.Stamp), Through: tables.Micros(c.feeder.Cleared().Date().UnixMicro()),
	}
	err = sink.Append(ctx, &c.Job, func(dir string) (files []tally.Output, err error) {
		for _, staged := range report.Found.Outputs { // which stay, in case the warehouse is away
			files = append(files, tally.Output{Table: staged.Table, Path: filepath.Join(dir, staged.Table, filepath.Base(staged.Path))})
			if err := blob.Copy(staged.Path, files[len(files)-1].Path); err != nil {
				return nil, err
			}
		}
		return files, nil
	})
	if err == nil {
		// Only the holder of the lock may commit, or a successor would apply the same credits.
		err = notice.Retry(ctx, "write to the warehouse", func() error { return c.Writer.Advance(ctx, progress) })
	}
	if err != nil {
		return err
	}
	report.Found.Outputs = nil
	c.total.Merge(report)
	if c.index.Unsaved() >= unsavedBytes {
		if err := c.index.Save(clear.Point{RunID: progress.RunID, Segment: progress.Segment}); err != nil {
			return err
		}
	}
	return c.clearScratch()
}

func (c *changeStream) clearScratch() error {
	return errors.Join(os.RemoveAll(c.Job.Output), os.RemoveAll(c.Job.Scratch), os.MkdirAll(c.Job.Scratch, 0o777))
}
