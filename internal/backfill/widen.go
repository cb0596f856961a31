package backfill

import (
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/transforms/decode"
)

// widening is the files that a run has to read beside those that it was given.
type widening struct {
	files []files.File
	// whole is the days of the relatives for which the run will then have all files. The others can only be marked stale.
	whole []calendar.Day
	// lost is the relatives that are no longer to be found.
	lost []relative
}

// widen finds the relatives again, and the other files of their days.
func widen(r *run.Run, relatives []relative, b *claims.Backfill, read []tables.Source) (w widening) {
	if len(relatives) == 0 {
		return w
	}
	taken := map[string]bool{}
	for _, source := range read {
		taken[source.Path] = true
	}
	present := maps.Clone(b.Given)
	finder := run.NewFileFinder(r.Before.Sources, decode.NewDecoder(r.Config, r.Now()).Hints())
	fetch := func(digest string) bool {
		if present[digest] {
			return true
		}
		file, ok := finder.FindOrGrown(digest)
		if ok && !taken[file.Path] {
			w.files = append(w.files, file)
		}
		present[digest], taken[file.Path] = ok, true
		return ok
	}
	days := map[calendar.Day]bool{}
	current := map[run.RunDay]bool{}
	for _, file := range relatives {
		if fetch(file.Digest) {
			days[file.day] = false
		} else if !file.unsure {
			w.lost = append(w.lost, file)
		}
	}
	for _, claim := range claims.Current(tables.Backfill, r.Before.Claims).All() {
		if _, related := days[claim.Day]; related {
			days[claim.Day], current[run.RunDay{RunID: claim.RunID, Day: claim.Day}] = true, true
		}
	}
	for _, source := range r.Before.DaySources {
		if current[run.RunDay{RunID: source.RunID, Day: source.Day}] && !fetch(source.Digest) {
			days[source.Day] = false
		}
	}
	maps.DeleteFunc(days, func(_ calendar.Day, whole bool) bool { return !whole })
	w.whole = slices.Collect(maps.Keys(days))
	return w
}

func (w *widening) announce() {
	var names []string
	for _, file := range w.files {
		names = append(names, files.Label(file.Path))
	}
	notice.Printf("These files repeat or correct events of other days. Reading again, with %s.", claims.Listed(names, 3))
}
