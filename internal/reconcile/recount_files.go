package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// wantedFiles has the digests of the files that a recount reads. A file that it cannot do without
// has its name, and the others an empty one.
type wantedFiles map[string]string

// filesBehind returns the files on which some days of a backfill depend. If the stream read records
// in another way, or remembered them for longer, it adds others that may matter to those days.
func filesBehind(catalog *tables.Catalog, runID string, days []calendar.Day, fast, final *config.Config) wantedFiles {
	readOtherwise := fast.Reading() != final.Reading()
	var near map[tables.RunDay]bool
	if readOtherwise || fast.Dedup.FastHorizon > final.Dedup.FinalHorizon {
		reach := calendar.Day(time.Duration(fast.Dedup.FastHorizon)/(24*time.Hour) + 2)
		near = backfilledDays(catalog.Claims, days[0]-reach, days[len(days)-1]+reach)
	}
	wanted := wantedFiles{}
	for _, source := range catalog.Sources {
		if readOtherwise && source.RunID == runID {
			wanted[source.Digest] = ""
		}
	}
	for _, source := range catalog.DaySources {
		_, known := wanted[source.Digest]
		if source.RunID == runID && slices.Contains(days, source.Day) {
			wanted[source.Digest] = source.Source
		} else if !known && near[source.RunDay()] {
			wanted[source.Digest] = ""
		}
	}
	return wanted
}

// backfilledDays returns the days from first to last, each with the backfills that answer for it.
func backfilledDays(all []tables.Claim, first, last calendar.Day) map[tables.RunDay]bool {
	days := map[tables.RunDay]bool{}
	for _, claim := range claims.Current(tables.Backfill, all).All() {
		if first <= claim.Day && claim.Day <= last {
			days[claim.RunDay()] = true
		}
	}
	return days
}

// find looks for the files where runs have read them, and among moved.
func (wanted wantedFiles) find(sources []tables.Source, hints files.Hints, moved []files.File) ([]files.File, error) {
	var found []files.File
	var lost []string
	finder := run.NewFileFinder(sources, hints, moved...)
	for _, digest := range slices.Sorted(maps.Keys(wanted)) {
		if file, ok := finder.Find(digest); ok {
			found = append(found, file)
		} else if wanted[digest] != "" {
			lost = append(lost, wanted[digest])
		}
	}
	if len(lost) > 0 {
		return nil, fmt.Errorf("files behind the final numbers have moved or changed: %s; "+
			"say where they are with --input", claims.Listed(lost, 3))
	}
	return found, nil
}
