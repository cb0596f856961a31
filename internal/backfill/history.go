package backfill

import (
	"slices"

	"tallyline/internal/claims"
	"tallyline/schemas/tables"
)

// history is what the catalog says of the files that published backfills have read.
type history struct {
	// readings has each file of each of those runs, in the order of the runs.
	readings []tables.Source
	// read is the digests of those files, and last has the last reading of each.
	read map[string]bool
	last map[string]tables.Source
	// final is the claims of the current final numbers.
	final *claims.Set
	// behind is the files that the current final numbers come from, and awaited those that stale
	// days wait for.
	behind, awaited []tables.DaySource
	// finished is the digests that need not be treated as new: they have been read, no stale day
	// waits for them, and none of their records waits for another.
	finished map[string]bool

	runs map[string]tables.Run
}

func newHistory(catalog *tables.Catalog) *history {
	h := &history{
		readings: claims.PublishedSources(catalog),
		read:     map[string]bool{},
		final:    claims.Current(tables.Backfill, catalog.Claims),
		last:     map[string]tables.Source{},
		behind:   claims.Behind(catalog),
		awaited:  claims.Awaited(catalog),
		finished: map[string]bool{},
		runs:     catalog.LatestRuns(),
	}
	for _, source := range h.readings {
		h.read[source.Digest] = true
		h.last[source.Digest] = source
		h.finished[source.Digest] = source.Waiting == nil
	}
	for _, source := range h.awaited {
		h.finished[source.Digest] = false
	}
	return h
}

// lacking returns the files behind the current final numbers that are not among the given digests.
func (h *history) lacking(given map[string]bool) []tables.DaySource {
	return slices.DeleteFunc(slices.Clone(h.behind), func(s tables.DaySource) bool { return given[s.Digest] })
}

// lackingOfArchives is lacking for the runs that read an archive.
func (h *history) lackingOfArchives(given map[string]bool) []tables.DaySource {
	return slices.DeleteFunc(h.lacking(given), func(s tables.DaySource) bool {
		return h.runs[s.RunID].ArchiveThrough == nil
	})
}
