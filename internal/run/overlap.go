package run

import (
	"context"
	"time"

	overlaps "tallyline/internal/overlap"
	"tallyline/io/files"
)

// ResolveOverlap applies input.overlap to the files of a run.
func (r *Run) ResolveOverlap(ctx context.Context, inputs []files.File) ([]files.File, error) {
	return overlaps.Resolve(ctx, r.Config, time.Unix(0, r.Job.Now), inputs)
}
