package run

import (
	"cmp"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Dedup and corrections reach across files. An archive's index finds the ones that a run needs. Of
// plain files the warehouse keeps the identities, so that a run over today's file still notices a
// retry of yesterday's event, and reads yesterday's file too.

type RunDay struct {
	RunID string
	Day   calendar.Day
}

// PublishedSources returns the files that published backfills have read, in the order of the runs.
func PublishedSources(catalog *tables.Catalog) []tables.Source {
	runs := catalog.LatestRuns()
	sources := slices.DeleteFunc(slices.Clone(catalog.Sources), func(source tables.Source) bool {
		run := runs[source.RunID]
		return run.Kind != tables.Backfill || run.State != tables.Published
	})
	slices.SortStableFunc(sources, func(a, b tables.Source) int { return cmp.Compare(a.RunID, b.RunID) })
	return sources
}
