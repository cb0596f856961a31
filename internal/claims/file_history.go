package claims

import (
	"slices"

	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// FileHistory knows what has become of the files behind the current final numbers.
type FileHistory struct {
	runs   map[string]tables.Run
	behind []tables.DaySource
	days   map[string][]calendar.Day  // by digest, the days that were ever computed from it
	last   map[string]tables.Source   // by digest, its last reading, or that of a file grown from it
	atPath map[string][]tables.Source // the readings of each path, in order
}

// FileHistoryOf gathers what published backfills have recorded.
func FileHistoryOf(catalog *tables.Catalog) *FileHistory {
	h := &FileHistory{
		runs:   catalog.LatestRuns(),
		behind: Behind(catalog),
		days:   map[string][]calendar.Day{},
		last:   map[string]tables.Source{},
		atPath: map[string][]tables.Source{},
	}
	versions := VersionsOf(catalog.Sources)
	for _, source := range PublishedSources(catalog) {
		h.atPath[source.Path] = append(h.atPath[source.Path], source)
		h.last[source.Digest] = source
		for _, earlier := range versions.Before(source.Digest) {
			h.last[earlier.Digest] = source
		}
	}
	for _, source := range catalog.DaySources {
		h.days[source.Digest] = append(h.days[source.Digest], source.Day)
	}
	return h
}

// overwrites returns the readings of other contents at the path where one was last read.
func (h *FileHistory) overwrites(digest string) []tables.Source {
	last := h.last[digest]
	var later []tables.Source
	for _, source := range h.atPath[last.Path] {
		if source.RunID > last.RunID && files.ContentDigest(source.Digest) != files.ContentDigest(last.Digest) {
			later = append(later, source)
		}
	}
	return later
}

// IsPruned reports whether a file behind a day is no longer where it was last read.
func (h *FileHistory) IsPruned(day calendar.Day) bool {
	return slices.ContainsFunc(h.behind, func(source tables.DaySource) bool {
		return source.Day == day && (len(h.overwrites(source.Digest)) > 0 || !blob.Exists(h.last[source.Digest].Path))
	})
}

// Edit is a day that keeps numbers from a file which seems to have been edited since.
type Edit struct {
	Day    calendar.Day
	Source string // the file's path
	// Revision is that of the backfill which first read the edited file.
	Revision int64
}

// Edits returns the days whose numbers may count rows that have been deleted, or moved to another day.
func (h *FileHistory) Edits(days calendar.Calendar) []Edit {
	var edits []Edit
	for _, old := range h.behind {
		for _, later := range h.overwrites(old.Digest) {
			if h.looksEdited(days, old, later.Digest) {
				edits = append(edits, Edit{Day: old.Day, Source: old.Source, Revision: h.runs[later.RunID].Revision})
				break
			}
		}
	}
	return edits
}

// looksEdited tells an edit from a path that is used again for each export. An export moves on: it
// reaches past the days that were made final with the last one, and has none of its days.
func (h *FileHistory) looksEdited(days calendar.Calendar, old tables.DaySource, digest string) bool {
	had, has := h.days[old.Digest], h.days[digest]
	end := h.runs[old.RunID].RangeTo
	isFinal := func(day calendar.Day) bool { return end != nil && days.Span(day).To <= end.Nanos() }
	if len(has) == 0 { // as an export, it would be that of the next day
		return isFinal(slices.Max(had) + 1)
	}
	sharesDay := slices.ContainsFunc(has, func(day calendar.Day) bool { return slices.Contains(had, day) })
	return isFinal(slices.Max(has)) || sharesDay
}
