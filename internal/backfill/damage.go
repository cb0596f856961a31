package backfill

import (
	"context"
	"slices"
	"strings"

	"tallyline/internal/claims"
	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// awaitDamagedDays makes each day that has a damaged file stale in a catalog: it waits for the files
// that it was computed from, so a backfill that is given those computes it again.
func awaitDamagedDays(ctx context.Context, house warehouse.Warehouse, catalog *tables.Catalog) error {
	files, ok := house.(warehouse.Mendable)
	if !ok {
		return nil
	}
	days, err := files.DamagedDays(ctx)
	if err != nil || len(days) == 0 {
		return err
	}
	var names []string
	for _, day := range days {
		names = append(names, day.String())
	}
	notice.Printf("The warehouse has damaged files of %s. Computing that again, if its input is given.", claims.Listed(names, 10))

	type claimant struct {
		runID string
		day   calendar.Day
	}
	digests := map[claimant][]string{}
	for _, source := range catalog.DaySources {
		if slices.Contains(days, source.Day) {
			key := claimant{source.RunID, source.Day}
			digests[key] = append(digests[key], source.Digest)
		}
	}
	for i := range catalog.Claims {
		claim := &catalog.Claims[i]
		own := digests[claimant{claim.RunID, claim.Day}]
		if claim.Kind != tables.Backfill || len(own) == 0 {
			continue
		}
		awaited := slices.Concat(own, strings.FieldsFunc(claim.Awaits, func(r rune) bool { return r == ',' }))
		slices.Sort(awaited)
		claim.Stale = true
		claim.Awaits = strings.Join(slices.Compact(awaited), ",")
	}
	return nil
}
