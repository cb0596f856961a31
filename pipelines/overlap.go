package pipelines

import (
	"context"
	"time"

	"tallyline/io/files"
	"tallyline/pipelines/claims"
	overlaps "tallyline/pipelines/overlap"
)

// resolveOverlap applies input.overlap to the files of a run.
func (r *run) resolveOverlap(ctx context.Context, inputs []files.File) ([]files.File, error) {
	return overlaps.Resolve(ctx, r.Config, time.Unix(0, r.job.Now), inputs)
}

// backfillOverlap applies it to those of earlier backfills too, unless they are to be replaced.
func (r *run) backfillOverlap(
	ctx context.Context, inputs []files.File, b *claims.Backfill, replace bool,
) ([]files.File, error) {
	if !r.Config.HasRowIdentity() {
		return inputs, nil
	}
	resolver := overlaps.Backfill{Claims: b, Now: time.Unix(0, r.job.Now)}
	if !replace {
		resolver.Earlier = r.publishedSources()
	}
	return resolver.Resolve(ctx, inputs)
}
