package backfill

import (
	"fmt"
	"math"

	"tallyline/internal/claims"
	"tallyline/io/archive"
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
	request *claims.Backfill, past *history, archives []*archive.Archive, given []*index.Entry, accept bool,
) ([]index.Match, error) {
	var unfinished, unread []*index.Entry
	for _, entry := range given {
		if past.finished[entry.Digest] || entry.Arrivals.Empty() {
			continue
		}
		unfinished = append(unfinished, entry)
		if !past.hasRead(entry.Digest) {
			unread = append(unread, entry)
		}
	}
	since := horizonStart(request.Config, unfinished)
	pruned, unindexed := prunedEntries(request.Config, archives, past.lackingOfArchives(request.Given), since)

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

// prunedEntries returns the entries that the lacking files of the days since one have left in the
// archives, and the files that have left none.
func prunedEntries(
	c *config.Config, archives []*archive.Archive, lacking []tables.DaySource, since calendar.Day,
) (entries []*index.Entry, unindexed []tables.DaySource) {
	found := map[string]bool{}
	for _, source := range lacking {
		if source.Day < since {
			continue
		}
		for _, a := range archives {
			if found[source.Digest] {
				break
			}
			entry := index.OfPruned(c, a, source.Source)
			if entry != nil && entry.Digest == source.Digest {
				entries = append(entries, entry)
				found[source.Digest] = true
			}
		}
		if !found[source.Digest] {
			unindexed = append(unindexed, source)
		}
	}
	return entries, unindexed
}
