package settle

import (
	"cmp"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear/diskindex"
)

// lastRun is what the last settle run that published numbers has left. It is zero if there was none.
type lastRun struct {
	diskindex.Point
	digest string // of its settings
	asOf   calendar.Day
	// cleared is the day as of which every party stands. It is zero if a change stream ended with some behind.
	cleared calendar.Day
}

// lastRunOf reads days that are stored as midnight UTC. A run records its own as the end of its
// range, and a change stream records in its progress the one that all parties have reached.
func lastRunOf(catalog *tables.Catalog) lastRun {
	var last lastRun
	var lastOpening string
	for _, earlier := range catalog.Runs {
		if !isSettled(&earlier) || earlier.RangeTo == nil {
			continue
		}
		day := calendar.DayOf(earlier.RangeTo.Time())
		if earlier.RunID >= last.RunID {
			last.RunID = earlier.RunID
			last.digest = earlier.ConfigDigest
			last.asOf = day
		}
		if earlier.State == tables.Published && earlier.RunID >= lastOpening {
			lastOpening = earlier.RunID
			last.cleared = day
		}
	}
	for _, progress := range catalog.Progress {
		if progress.RunID == last.RunID && progress.Segment > last.Segment {
			last.Segment = progress.Segment
			last.cleared = calendar.DayOf(progress.Through.Time())
		}
	}
	if last.Segment > 0 && last.cleared < last.asOf {
		last.cleared = 0
	}
	last.asOf = max(last.asOf, last.cleared)
	return last
}

// isSettled reports whether a run is one of settle whose rows count.
func isSettled(r *tables.Run) bool { return r.Kind == tables.Settle && r.State != tables.Failed }

// hasReached reports whether the warehouse has a point. It lacks one if that run never published,
// or if the warehouse was restored from a copy.
func hasReached(catalog *tables.Catalog, p diskindex.Point) bool {
	if p.Segment > 0 {
		return slices.ContainsFunc(catalog.Progress, func(row tables.Progress) bool {
			return row.RunID == p.RunID && row.Segment >= p.Segment
		})
	}
	return slices.ContainsFunc(catalog.Runs, func(row tables.Run) bool {
		return row.RunID == p.RunID && isSettled(&row)
	})
}

// readingsOf returns what published runs of settle have read, oldest first.
func readingsOf(catalog *tables.Catalog) []tables.Source {
	published := map[string]bool{}
	for _, earlier := range catalog.Runs {
		if earlier.Kind == tables.Settle && earlier.State == tables.Published {
			published[earlier.RunID] = true
		}
	}
	readings := slices.Clone(catalog.Sources)
	readings = slices.DeleteFunc(readings, func(s tables.Source) bool { return !published[s.RunID] })
	slices.SortStableFunc(readings, func(a, b tables.Source) int { return cmp.Compare(a.RunID, b.RunID) })
	return readings
}

// mappingOf numbers the settings with a digest, so that the number rises whenever they change.
func mappingOf(digest string, runs []tables.Run) int64 {
	var lastWithOther int64
	for _, earlier := range runs {
		if isSettled(&earlier) && earlier.ConfigDigest != digest {
			lastWithOther = max(lastWithOther, earlier.Revision)
		}
	}
	return lastWithOther + 1
}
