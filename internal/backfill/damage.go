package backfill

import (
	"context"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

// markDamagedDays makes each day that has a damaged file stale in the catalog. It waits for the
// files that it was computed from, so a backfill that is given those computes it again.
func markDamagedDays(ctx context.Context, house warehouse.Warehouse, catalog *tables.Catalog) error {
	mendable, ok := house.(warehouse.Mendable)
	if !ok {
		return nil
	}
	days, err := mendable.DamagedDays(ctx)
	if err != nil || len(days) == 0 {
		return err
	}
	notice.Printf("The warehouse has damaged files of %s. Computing that again, if its input is given.",
		claims.Listed(run.Spell(days), 10))
	catalog.MarkStale(days)
	return nil
}
