package verify

import (
	"context"
	"slices"
	"time"

	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// requireRejectsAgain runs before a file is given up. Close refuses a month with rejects, so without
// a backfill's list of them it would bill that month unwarned. The days of the backfill's files
// therefore turn stale, until another backfill has read them and listed their rejects anew.
func requireRejectsAgain(
	ctx context.Context, house warehouse.Warehouse, lost *warehouse.Fault, waiting func(string),
) error {
	kind, _ := tables.ParseRunID(lost.RunID)
	if lost.Table != tables.RejectRows.Name || kind != tables.Backfill {
		return nil
	}
	reader, err := house.Read(ctx)
	if err != nil {
		return err
	}
	settings := reader.Settings()
	if err := reader.Close(); err != nil {
		return err
	}
	writer, err := house.Lock(ctx, tables.Backfill, settings, waiting)
	if err != nil {
		return err
	}
	defer writer.Close() // what a failed clean-up leaves, the next writer removes
	before, err := writer.Catalog(ctx)
	if err != nil {
		return err
	}
	days := openDaysReadBy(before, lost.RunID)
	if len(days) == 0 {
		return nil
	}
	notice.Printf("The days that %s read are now stale. Run backfill to list their rejects again.", lost.RunID)
	return writer.Publish(ctx, nil, markedStale(before, days, "accept the loss of the rejects of "+lost.RunID))
}

// openDaysReadBy returns the days that depend on a file that a run read. It need not have published
// them: of several readings of a file, the view rejects shows the last. Closed months are past the
// check of their rejects, and their input may have been pruned.
func openDaysReadBy(catalog *tables.Catalog, runID string) []calendar.Day {
	read := map[string]bool{}
	for _, source := range catalog.Sources {
		if source.RunID == runID {
			read[source.Digest] = true
		}
	}
	closed := map[string]bool{}
	for _, closing := range catalog.Closings {
		closed[closing.Period] = true
	}
	var days []calendar.Day
	for _, source := range catalog.DaySources {
		if read[source.Digest] && !closed[source.Day.Period()] {
			days = append(days, source.Day)
		}
	}
	slices.Sort(days)
	return slices.Compact(days)
}

// markedStale returns the catalog of a run that does nothing but make some days stale.
func markedStale(before *tables.Catalog, days []calendar.Day, note string) *tables.Catalog {
	now := tables.MicrosOf(time.Now().UnixNano())
	run := before.NextRun(tables.Backfill, now)
	run.State = tables.Published
	run.FinishedAt = &now
	run.Note = &note

	before.MarkStale(days)
	marked := &tables.Catalog{Runs: []tables.Run{run}}
	for _, claim := range tables.CurrentClaims(before.Claims) {
		if claim.Kind == tables.Backfill && slices.Contains(days, claim.Day) {
			claim.Revision = run.Revision
			marked.Claims = append(marked.Claims, claim)
		}
	}
	return marked
}
