package run

import (
	"context"
	"fmt"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/internal/overlap"
	"tallyline/io/files"
	"tallyline/io/reports"
	"tallyline/pipelines"
	"tallyline/transforms/decode"
)

// Execute runs a pipeline to its end, and adds its workers' reports to r.Report.
func (r *Run) Execute(ctx context.Context, p *beam.Pipeline) error {
	if err := r.Runner.Run(ctx, r.Job.RunID, p); err != nil {
		return err
	}
	return reports.Collect(r.Job.Reports, r.Report)
}

// Meter runs the usage pipeline in batch over some files.
func (r *Run) Meter(ctx context.Context, inputs []files.File) error {
	source := func(s beam.Scope) (events, rejects, marks beam.PCollection) {
		events, rejects = decode.Files(s, r.Job, inputs)
		return events, rejects, marks
	}
	if err := r.Execute(ctx, pipelines.Usage(r.Config, r.Job, source)); err != nil {
		return err
	}
	if r.Report.Readings != r.Report.Stored {
		return fmt.Errorf("internal error: meters counted %d events, but the rows hold %d",
			r.Report.Readings, r.Report.Stored)
	}
	return nil
}

// ResolveOverlap applies input.overlap to the run's files, with the clock that its pipeline has.
func (r *Run) ResolveOverlap(ctx context.Context, inputs []files.File) ([]files.File, error) {
	return overlap.Resolve(ctx, r.Config, time.Unix(0, r.Job.Now), inputs)
}
