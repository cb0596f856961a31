package pipelines

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/blob"
	"tallyline/io/reports"
	"tallyline/io/warehouse"
	"tallyline/pipelines/runner"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// Setup is what every run needs.
type Setup struct {
	Config    *config.Config
	Warehouse warehouse.Warehouse
	Runner    runner.Runner
	// Shared is a folder that this program and the workers share. If it is empty, they share the disk
	// of the writer's staging folder.
	Shared string
	// Waiting is told who holds the warehouse, if the run has to wait for it.
	Waiting func(holder string)
	// Now is the clock.
	Now func() time.Time
}

// run is one turn at being a warehouse's writer of a kind.
type run struct {
	Setup
	writer warehouse.Writer
	before *tables.Ledger
	job    job.Job
	row    tables.Run
	report *tally.Report

	sharedFiles int
}

// withRun takes the warehouse's lock of a kind for the length of do.
func (s Setup) withRun(ctx context.Context, kind string, do func(*run) error) error {
	writer, err := s.Warehouse.Lock(ctx, kind, warehouse.SettingsOf(s.Config), s.Waiting)
	if err != nil {
		return err
	}
	defer writer.Close() // what a failed clean-up leaves, the next writer removes
	r := &run{Setup: s, writer: writer, report: tally.NewReport("")}
	if r.before, err = writer.Ledger(ctx); err != nil {
		return err
	}
	r.before.Claims = tables.WithoutWithdrawn(r.before.Claims)
	revision, now := int64(1), s.Now().UnixNano()
	for _, earlier := range r.before.Runs {
		if earlier.Kind == kind {
			revision = max(revision, earlier.Revision+1)
		}
	}
	id := fmt.Sprintf("%s-%06d-%s", kind, revision, strings.ToLower(rand.Text()[:4]))
	r.row = tables.Run{RunID: id, Kind: kind, Revision: revision, StartedAt: tables.MicrosOf(now), ConfigDigest: s.Config.Digest()}
	r.job = job.Job{RunID: id, Kind: kind, Metering: s.Config.Metering(), Now: now, Range: calendar.Always, Shards: s.Runner.Shards()}
	if err := r.makeFolders(); err != nil {
		return err
	}
	defer blob.RemoveAll(r.folder("")) //nolint:errcheck // what is left is never read
	if kind == tables.Backfill || kind == tables.Stream {
		r.row.Config = string(r.job.Metering)
		if err := r.expireDetail(ctx); err != nil {
			return err
		}
	}
	if err := do(r); err != nil {
		return err
	}
	if ctx.Err() != nil || !mayOverflow(r.row.Kind, r.report.LargeRows > 0, r.before.Runs) {
		return nil
	}
	return s.listOverflows(ctx)
}

// execute runs a pipeline to its end, and collects its reports.
func (r *run) execute(ctx context.Context, p *beam.Pipeline) error {
	if err := r.Runner.Run(ctx, r.job.RunID, p); err != nil {
		return err
	}
	return reports.Collect(r.job.Reports, r.report)
}

// publish makes the run's files and ledger rows visible, together with its row.
func (r *run) publish(ctx context.Context, state string, files []tally.Output, ledger *tables.Ledger) error {
	if r.row.State = state; state != tables.Running {
		r.row.FinishedAt = new(tables.MicrosOf(r.Now().UnixNano()))
	}
	ledger.Runs = []tables.Run{r.row}
	return r.writer.Publish(ctx, files, ledger)
}

// fail records a run that publishes no numbers, and returns its cause.
func (r *run) fail(ctx context.Context, cause error, files []tally.Output, ledger *tables.Ledger) error {
	if ctx.Err() != nil {
		return cause
	}
	r.row.Error = new(strings.ToValidUTF8(cause.Error(), "\ufffd"))
	return errors.Join(cause, r.publish(ctx, tables.Failed, files, ledger))
}

func (r *run) setRange(span calendar.Span) {
	r.row.RangeFrom, r.row.RangeTo = tables.Optional(tables.MicrosOf(span.From)), tables.Optional(tables.MicrosOf(span.To))
}

func (r *run) setCounts(c *tally.Counts) {
	row := &r.row
	row.Read, row.Counted, row.Duplicate, row.Conflict, row.Corrected = c.Read, c.Counted, c.Duplicate, c.Conflict, c.Corrected
	row.Unmatched, row.OutOfRange, row.Rejected, row.Late, row.Missed = c.Unmatched, c.OutOfRange, c.Rejected, c.Late, c.Missed
}
