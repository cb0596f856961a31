// Package run is one turn at writing to a warehouse: it takes the lock, stages files and publishes them.
package run

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/io/reports"
	"tallyline/io/warehouse"
	"tallyline/pipelines"
	"tallyline/pipelines/runner"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/decode"
)

// Meter runs the pipeline in batch.
func (r *Run) Meter(ctx context.Context, inputs []files.File) error {
	err := r.Execute(ctx, pipelines.Usage(r.Config, r.Job, func(s beam.Scope) (events, rejects, marks beam.PCollection) {
		events, rejects = decode.Files(s, r.Job, inputs)
		return events, rejects, marks
	}))
	if err != nil {
		return err
	}
	if r.Report.Readings != r.Report.Stored {
		return fmt.Errorf("internal error: meters counted %d events, but the rows hold %d", r.Report.Readings, r.Report.Stored)
	}
	return nil
}

// WithExistingRun is withRun for a command that has no reason to make a warehouse.
func (s Setup) WithExistingRun(ctx context.Context, kind string, do func(*Run) error) error {
	reader, err := s.Warehouse.Read(ctx)
	if err == nil {
		err = reader.Close()
	}
	if err != nil {
		return err
	}
	return s.WithRun(ctx, kind, do)
}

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
type Run struct {
	Setup
	Writer warehouse.Writer
	Before *tables.Catalog
	Job    job.Job
	Row    tables.Run
	Report *tally.Report

	sharedFiles int
}

// WithRun takes the warehouse's lock of a kind for the length of do.
func (s Setup) WithRun(ctx context.Context, kind string, do func(*Run) error) error {
	writer, err := s.Warehouse.Lock(ctx, kind, warehouse.SettingsOf(s.Config), s.Waiting)
	if err != nil {
		return err
	}
	defer writer.Close() // what a failed clean-up leaves, the next writer removes
	r := &Run{Setup: s, Writer: writer, Report: tally.NewReport("")}
	if r.Before, err = writer.Catalog(ctx); err != nil {
		return err
	}
	r.Before.Claims = tables.WithoutWithdrawn(r.Before.Claims)
	revision, now := int64(1), s.Now().UnixNano()
	for _, earlier := range r.Before.Runs {
		if earlier.Kind == kind {
			revision = max(revision, earlier.Revision+1)
		}
	}
	id := fmt.Sprintf("%s-%06d-%s", kind, revision, strings.ToLower(rand.Text()[:4]))
	r.Row = tables.Run{RunID: id, Kind: kind, Revision: revision, StartedAt: tables.MicrosOf(now), ConfigDigest: s.Config.Digest()}
	r.Job = job.Job{RunID: id, Kind: kind, Metering: s.Config.Metering(), Now: now, Range: calendar.Always, Shards: s.Runner.Shards()}
	if err := r.MakeFolders(); err != nil {
		return err
	}
	defer blob.RemoveAll(r.Folder("")) //nolint:errcheck // what is left is never read
	if kind == tables.Backfill || kind == tables.Stream {
		r.Row.Config = string(r.Job.Metering)
		if err := r.ExpireDetail(ctx); err != nil {
			return err
		}
	}
	if err := do(r); err != nil {
		return err
	}
	if ctx.Err() != nil || !mayOverflow(r.Row.Kind, r.Report.LargeRows > 0, r.Before.Runs) {
		return nil
	}
	return s.listOverflows(ctx)
}

// Execute runs a pipeline to its end, and collects its reports.
func (r *Run) Execute(ctx context.Context, p *beam.Pipeline) error {
	if err := r.Runner.Run(ctx, r.Job.RunID, p); err != nil {
		return err
	}
	return reports.Collect(r.Job.Reports, r.Report)
}

// Publish makes the run's files and catalog rows visible, together with its row.
func (r *Run) Publish(ctx context.Context, state string, files []tally.Output, catalog *tables.Catalog) error {
	r.Row.State = state
	if state != tables.Running {
		r.Row.FinishedAt = new(tables.MicrosOf(r.Now().UnixNano()))
	}
	catalog.Runs = []tables.Run{r.Row}
	return r.Writer.Publish(ctx, files, catalog)
}

// Fail records a run that publishes no numbers, and returns its cause.
func (r *Run) Fail(ctx context.Context, cause error, files []tally.Output, catalog *tables.Catalog) error {
	if ctx.Err() != nil {
		return cause
	}
	r.Row.Error = new(strings.ToValidUTF8(cause.Error(), "\ufffd"))
	return errors.Join(cause, r.Publish(ctx, tables.Failed, files, catalog))
}

func (r *Run) SetRange(span calendar.Span) {
	r.Row.RangeFrom, r.Row.RangeTo = tables.Optional(tables.MicrosOf(span.From)), tables.Optional(tables.MicrosOf(span.To))
}

func (r *Run) setCounts(c *tally.Counts) {
	row := &r.Row
	row.Read = c.Read
	row.Counted = c.Counted
	row.Duplicate = c.Duplicate
	row.Conflict = c.Conflict
	row.Corrected = c.Corrected
	row.Unmatched = c.Unmatched
	row.OutOfRange = c.OutOfRange
	row.Rejected = c.Rejected
	row.Late = c.Late
	row.Missed = c.Missed
}
