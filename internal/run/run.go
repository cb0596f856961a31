// Package run is one turn at writing to a warehouse. Setup.WithRun takes the lock and loads the
// catalog. The caller then stages files, by running a pipeline or with StageRows, and ends the run
// with Publish or Fail.
package run

import (
	"context"
	"time"

	"tallyline/io/blob"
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
	// Shared is a folder that this program and the workers share. If it is empty, they share the
	// disk of the writer's staging folder.
	Shared string
	// Waiting is told who holds the warehouse, if the run has to wait for it.
	Waiting func(holder string)
	// Now is the clock.
	Now func() time.Time
}

// Run holds the warehouse's lock for one kind of run.
type Run struct {
	Setup
	Writer warehouse.Writer
	// Before is the catalog as the run found it.
	Before *tables.Catalog
	// Job is what the run tells its pipeline, and Report is what the pipeline tells the run.
	Job    job.Job
	Report *tally.Report
	// Row is the run's own entry in the catalog, which Publish and Fail write.
	Row tables.Run

	request     *request // of a backfill
	sharedFiles int      // how many Share has copied
}

// WithRun calls do while it holds the warehouse's lock for a kind of run. It makes the warehouse if
// there is none.
func (s Setup) WithRun(ctx context.Context, kind string, do func(*Run) error) error {
	writer, err := s.Warehouse.Lock(ctx, kind, warehouse.SettingsOf(s.Config), s.Waiting)
	if err != nil {
		return err
	}
	defer writer.Close() // what a failed clean-up leaves, the next writer removes

	r, err := s.start(ctx, kind, writer)
	if err != nil {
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

// WithExistingRun is WithRun for a command that must not make a warehouse.
func (s Setup) WithExistingRun(ctx context.Context, kind string, do func(*Run) error) error {
	reader, err := s.Warehouse.Read(ctx)
	if err != nil {
		return err
	}
	if err := reader.Close(); err != nil {
		return err
	}
	return s.WithRun(ctx, kind, do)
}

// start loads the catalog, gives the run its id and makes its folders.
func (s Setup) start(ctx context.Context, kind string, writer warehouse.Writer) (*Run, error) {
	before, err := writer.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	before.Claims = tables.WithoutWithdrawn(before.Claims)

	now := s.Now().UnixNano()
	r := &Run{Setup: s, Writer: writer, Before: before, Report: tally.NewReport("")}
	r.Row = before.NextRun(kind, tables.MicrosOf(now))
	r.Row.ConfigDigest = s.Config.Digest()
	r.Job = job.Job{
		RunID:    r.Row.RunID,
		Kind:     kind,
		Metering: s.Config.Metering(),
		Now:      now,
		Range:    calendar.Always,
		Shards:   s.Runner.Shards(),
	}
	return r, r.MakeFolders()
}
