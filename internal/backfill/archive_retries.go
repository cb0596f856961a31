package backfill

import (
	"fmt"
	"math"
	"slices"

	"tallyline/internal/claims"
	"tallyline/io/archive"
	"tallyline/io/archive/manifest"
	"tallyline/io/blob"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
	"tallyline/transforms/index"
)

// findPrunedRetries returns the identities that unfinished files share with those that an archive
// has pruned within the final horizon. A retry may name another day, so only the index can tell. If
// that is gone too, a run with new files fails unless the user accepts the risk.
func findPrunedRetries(
	request *claims.Backfill, past *history, plan *claims.Plan,
	archives []*archive.Archive, given []*index.Entry, accept bool,
) ([]index.Match, error) {
	var unfinished, unread []*index.Entry
	for _, entry := range given {
		if past.finished[entry.Digest] || entry.Arrivals.Empty() {
			continue
		}
		unfinished = append(unfinished, entry)
		if !past.read[entry.Digest] {
			unread = append(unread, entry)
		}
	}
	since := horizonStart(request.Config, unfinished)
	final := past.final.Windows()
	lacking := slices.DeleteFunc(past.lackingOfArchives(request.Given), func(source tables.DaySource) bool {
		left := request.Config.Calendar().Span(source.Day).Without(plan.Days[source.Day])
		isDropped := request.MayDrop && len(left.Intersect(final)) == 0
		return source.Day < since || isDropped
	})
	pruned, unindexed := lackingEntries(request.Config, past, archives, lacking)

	var names []string
	refuse := false
	unreadSince := horizonStart(request.Config, unread)
	for _, source := range unindexed {
		names = append(names, source.Source)
		refuse = refuse || !accept && source.Day >= unreadSince
	}
	if refuse {
		return nil, fmt.Errorf("the archive has neither %s nor an index of it, though dedup.finalHorizon reaches "+
			"back to it, so a retry of one of its events that names another day would count again. "+
			"Nothing was published. Restore it, or pass --accept retries", claims.Listed(names, 3))
	}
	if len(names) > 0 {
		notice.Printf("The archive has neither %s nor an index of it, though dedup.finalHorizon reaches back to it. "+
			"A retry of one of its events that names another day counts again.", claims.Listed(names, 3))
	}
	return index.NewSearch(index.GroupsOf(unfinished), horizonOf(request.Config)).Matches(index.GroupsOf(pruned))
}

// horizonStart returns the first day within the final horizon of some files. For none it is far ahead.
func horizonStart(c *config.Config, entries []*index.Entry) calendar.Day {
	first := int64(math.MaxInt64)
	for _, entry := range entries {
		first = min(first, entry.Arrivals.From)
	}
	return c.Calendar().Day(first - int64(horizonOf(c)))
}

// lackingEntries returns the entries of the archives' files that the run lacks, and those that have none.
func lackingEntries(
	c *config.Config, past *history, archives []*archive.Archive, lacking []tables.DaySource,
) (entries []*index.Entry, unindexed []tables.DaySource) {
	byDigest := map[string]*index.Entry{}
	for _, source := range lacking {
		file := past.last[source.Digest]
		// The run that read an archive may have had plain files too, whose identities the warehouse keeps.
		if !manifest.Covers(file.Path) {
			continue
		}
		entry, looked := byDigest[source.Digest]
		if !looked {
			entry = findEntry(c, archives, file)
			byDigest[source.Digest] = entry
		}
		if entry == nil {
			unindexed = append(unindexed, source)
		} else if !looked {
			entries = append(entries, entry)
		}
	}
	return entries, unindexed
}

// findEntry looks in the run's archives, and then in the one in which a file was last read. It
// returns nil if neither the file nor its entry can be read.
func findEntry(c *config.Config, archives []*archive.Archive, file tables.Source) *index.Entry {
	isIts := func(entry *index.Entry) bool { return entry != nil && entry.Digest == file.Digest }
	for _, a := range archives {
		if entry := index.OfPruned(c, a, file.Path); isIts(entry) {
			return entry
		}
	}
	other, _ := archive.Open(blob.Join(blob.Dir(file.Path), ".."))
	if other == nil {
		return nil
	}
	if entry := index.OfPruned(c, other, file.Path); isIts(entry) {
		return entry
	}
	if entry, _ := index.OfSealed(c, other, file.Path); isIts(entry) {
		return entry
	}
	return nil
}
