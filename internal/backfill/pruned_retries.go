package backfill

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/archive"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
	"tallyline/transforms/index"
)

// addPrunedRetries holds the identities that an archive's new files share with those that were pruned
// within the final horizon. A retry may say that it is of another day, and only the index can tell.
func (h holds) addPrunedRetries(b *claims.Backfill, in run.Input, entries []*index.Entry, accept bool) error {
	settled := digestsFinished(b.Before)
	horizon := time.Duration(b.Config.Dedup.FinalHorizon)
	var fresh []*index.Entry
	archives := map[string]*archive.Archive{}
	firstArrival := int64(math.MaxInt64)
	for i, entry := range entries {
		if a := in.ArchiveOf(in.Files[i]); a != nil {
			archives[a.Dir] = a
		}
		if !settled[entry.Digest] && !entry.Arrivals.Empty() {
			fresh = append(fresh, entry)
			firstArrival = min(firstArrival, entry.Arrivals.From)
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	since := b.Config.Calendar().Day(firstArrival - int64(horizon))
	pruned, unknown := prunedEntries(b, slices.Collect(maps.Values(archives)), since)
	read := digestsRead(b.Before)
	hasNews := slices.ContainsFunc(fresh, func(e *index.Entry) bool { return !read[e.Digest] })
	if len(unknown) > 0 && hasNews && !accept {
		return fmt.Errorf("the archive has neither %s nor an index of it, though dedup.finalHorizon reaches back to it, "+
			"so a retry of one of its events that names another day would count again. Nothing was published. "+
			"Restore it, or pass --accept retries", claims.Listed(unknown, 3))
	}
	if len(unknown) > 0 {
		notice.Printf("The archive has neither %s nor an index of it, though dedup.finalHorizon reaches back to it. "+
			"A retry of one of its events that names another day counts again.", claims.Listed(unknown, 3))
	}
	identities, arrivals, err := index.Repeated(fresh, pruned, horizon)
	for _, identity := range identities {
		h.add(identity, arrivals)
	}
	return err
}

// prunedEntries returns the entries of the files of archives that are behind days since one, and that
// the backfill lacks. It names those that have none.
func prunedEntries(
	b *claims.Backfill, archives []*archive.Archive, since calendar.Day,
) (entries []*index.Entry, unknown []string) {
	runs := b.Before.LatestRuns()
	done := map[string]bool{}
	for _, source := range lacking(b.Before, b) {
		if source.Day < since || runs[source.RunID].ArchiveThrough == nil || done[source.Digest] {
			continue
		}
		done[source.Digest] = true
		var found *index.Entry
		for _, a := range archives {
			entry := index.OfPruned(b.Config, a, source.Source)
			if entry != nil && entry.Digest == source.Digest {
				found = entry
			}
		}
		if found == nil {
			unknown = append(unknown, source.Source)
		} else {
			entries = append(entries, found)
		}
	}
	return entries, unknown
}
