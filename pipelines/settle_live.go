package pipelines

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/archive"
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/io/notice"
	"tallyline/io/reports"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/ledger"
	"tallyline/transforms/live"
)

// changeStream re-clears the parties that each batch of changes touches.
func changeStream(j job.Job, terms ledger.PackedTerms, versions []files.File) *beam.Pipeline {
	pipeline, s := beam.NewPipelineWithRoot()
	ledger.Follow(s, j, terms, versions, live.Heads(s, j))
	return pipeline
}

// follow is a second run under the lock of the opening one, which has brought every party into line
// with the terms.
func (r *run) follow(ctx context.Context, terms *ledger.Terms, o SettleOptions, opening *SettleSummary) (*SettleSummary, error) {
	watch := func(s *SettleSummary) {
		if o.Watch != nil {
			o.Watch(s)
		}
	}
	watch(opening)
	r.job.RunID += "-live"
	r.row.RunID, r.row.FinishedAt = r.job.RunID, nil
	report := ledger.NewReport()
	r.summariseSettlement(terms, report, tables.Running)
	versions, err := r.resumeChanges(ctx, o)
	if err != nil {
		return nil, err
	}
	defer ledger.Forget(r.job.RunID)
	running, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() {
		if err := reports.AskToStop(&r.job); err != nil {
			end(err)
		}
		time.AfterFunc(stopPatience, func() { end(errors.New("stopped before all was settled; the next start settles it from the archive")) })
	})()
	collect := func(state string) *SettleSummary {
		if err := report.Collect(&r.job); err != nil {
			notice.Printf("Cannot read the stream's status: %v", err)
		}
		return r.summariseSettlement(terms, report, state)
	}
	var chores sync.WaitGroup
	chores.Go(func() { every(running, time.Second, func() { watch(collect(tables.Running)) }) })
	chores.Go(func() {
		every(running, 2*time.Second, func() {
			_ = notice.Retry(running, "compact the warehouse", func() error { return r.writer.Compact(running) })
		})
	})
	err = r.Runner.Run(running, r.job.RunID, changeStream(r.job, terms.Pack(), versions))
	end(nil)
	chores.Wait()
	summary := collect(tables.Stopped)
	if summary.Opening = opening; err != nil {
		r.row.Error = new(err.Error())
	}
	return summary, errors.Join(err, r.publish(context.WithoutCancel(ctx), tables.Stopped, nil, &tables.Ledger{}))
}

// resumeChanges goes on after the last segment that this warehouse has settled, or from the archive's
// start. It returns the exported documents.
func (r *run) resumeChanges(ctx context.Context, o SettleOptions) ([]files.File, error) {
	dir, err := blob.Absolute(o.Archive)
	if err != nil {
		return nil, err
	}
	a, err := archive.Create(dir)
	if err != nil {
		return nil, err
	}
	head, err := a.Head()
	if err != nil {
		return nil, err
	}
	var settled int64
	for _, earlier := range r.before.Progress {
		if earlier.Archive == a.ID && strings.HasPrefix(earlier.RunID, tables.Settle) {
			settled = max(settled, earlier.Segment)
		}
	}
	if settled > head.Number { // the archive was restored from a copy, so its numbers are used again
		settled = 0
	}
	r.job.Live = &job.Live{
		Subscription: o.Subscription, Archive: dir, ArchiveID: a.ID, Warehouse: r.Warehouse.Location(), Revision: r.row.Revision,
		Delay: 5 * time.Second, InProcess: r.Runner.InProcess(), First: settled + 1,
	}
	reader, err := r.Warehouse.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	versions, err := ledger.Versions.Export(ctx, reader, r.job.Scratch)
	if err != nil {
		return nil, err
	}
	return versions, r.publish(ctx, tables.Running, nil, &tables.Ledger{})
}
