package backfill

import (
	"context"
	"time"

	"tallyline/internal/claims"
	overlaps "tallyline/internal/overlap"
	"tallyline/internal/run"
	"tallyline/io/files"
)

// backfillOverlap applies it to those of earlier backfills too, unless they are to be replaced.
func backfillOverlap(
	ctx context.Context, r *run.Run, inputs []files.File, b *claims.Backfill, replace bool,
) ([]files.File, error) {
	if !r.Config.HasRowIdentity() {
		return inputs, nil
	}
	resolver := overlaps.Backfill{Claims: b, Now: time.Unix(0, r.Job.Now)}
	if !replace {
		resolver.Earlier = publishedSourcesOf(r)
	}
	return resolver.Resolve(ctx, inputs)
}
