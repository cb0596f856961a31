package claims

import (
	"cmp"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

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

// Behind returns the files on which the current final numbers depend.
func Behind(catalog *tables.Catalog) []tables.DaySource {
	current := map[tables.RunDay]bool{}
	for _, claim := range Current(tables.Backfill, catalog.Claims).All() {
		current[claim.RunDay()] = true
	}
	return slices.DeleteFunc(slices.Clone(catalog.DaySources), func(source tables.DaySource) bool {
		return !current[source.RunDay()]
	})
}

// Awaited returns the files that stale days wait for. It knows only their digests.
func Awaited(catalog *tables.Catalog) []tables.DaySource {
	var sources []tables.DaySource
	for _, claim := range Current(tables.Backfill, catalog.Claims).All() {
		for _, digest := range claim.Awaited() {
			sources = append(sources, tables.DaySource{RunID: claim.RunID, Day: claim.Day, Digest: digest})
		}
	}
	return sources
}

// Saw reports whether the run that computed a day from one file also had another digest there.
func Saw(catalog *tables.Catalog, beside tables.DaySource, digest string) bool {
	return slices.ContainsFunc(catalog.DaySources, func(source tables.DaySource) bool {
		return source.Digest == digest && source.Day == beside.Day && source.RunID == beside.RunID
	})
}

// SeenByDay returns, for each run that answers for some of these meters on a day, the digests of
// the files that it had there.
func SeenByDay(catalog *tables.Catalog, meters []string) map[calendar.Day][]map[string]bool {
	byRun := map[tables.RunDay]map[string]bool{}
	byDay := map[calendar.Day][]map[string]bool{}
	for _, claim := range Current(tables.Backfill, catalog.Claims).All() {
		key := claim.RunDay()
		if byRun[key] == nil && slices.Contains(meters, claim.Meter) {
			byRun[key] = map[string]bool{}
			byDay[claim.Day] = append(byDay[claim.Day], byRun[key])
		}
	}
	for _, source := range catalog.DaySources {
		if digests := byRun[source.RunDay()]; digests != nil {
			digests[source.Digest] = true
		}
	}
	return byDay
}
