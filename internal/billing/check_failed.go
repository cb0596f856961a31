package billing

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"tallyline/internal/claims"
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/transforms/decode"
)

// checkFailed refuses while a backfill has failed and none has made up for it. Its files may hold
// usage of the month, and since it published nothing, no day is marked stale.
//
// A failure is made up for once a later backfill is published, and each of its files has been read
// or is gone.
func checkFailed(m month) error {
	failed := failedBackfills(m)
	if len(failed) == 0 {
		return nil
	}
	const advice = "; mend that and run backfill again, or pass --accept failed if it was a mistaken call"
	last := failed[len(failed)-1]
	if last.Revision > lastPublished(m.catalog) {
		return fmt.Errorf("%s failed, and no backfill has been published since: %s"+advice, last.RunID, *last.Error)
	}

	read := newFilesRead(m.catalog, decode.NewDecoder(m.config, time.Time{}).Hints())
	var refusals []error
	for _, run := range slices.Backward(failed) {
		if unread := read.unreadOf(run); len(unread) > 0 {
			refusals = append(refusals, fmt.Errorf("%s failed, and no backfill since has read %s: %s"+advice,
				run.RunID, claims.Listed(unread, 3), *run.Error))
		}
	}
	return errors.Join(refusals...)
}

// failedBackfills returns, oldest first, the failures that concern a month. It leaves out drafts,
// and those in spite of which a month was closed since.
func failedBackfills(m month) []tables.Run {
	runs := m.catalog.LatestRuns()
	var failed []tables.Run
	for _, id := range slices.Sorted(maps.Keys(runs)) {
		run := runs[id]
		if !isBackfill(run, tables.Failed) || !concerns(run, m.span()) {
			continue
		}
		accepted := slices.ContainsFunc(m.catalog.Runs, func(later tables.Run) bool {
			return later.Kind == tables.Close && later.Revision > run.Revision && concerns(run, rangeOf(later))
		})
		if !accepted {
			failed = append(failed, run)
		}
	}
	return failed
}

// lastPublished returns the revision at which a backfill was last published.
func lastPublished(catalog *tables.Catalog) int64 {
	var last int64
	for _, run := range catalog.LatestRuns() {
		if isBackfill(run, tables.Published) {
			last = max(last, run.Revision)
		}
	}
	return last
}

// isBackfill leaves out the runs with a note: failed drafts, and those that publish or revert another.
func isBackfill(run tables.Run, state string) bool {
	return run.Kind == tables.Backfill && run.State == state && run.Note == nil
}

func concerns(run tables.Run, span calendar.Span) bool { return !rangeOf(run).Intersect(span).Empty() }

func rangeOf(run tables.Run) calendar.Span {
	if run.RangeFrom == nil || run.RangeTo == nil {
		return calendar.Always
	}
	return calendar.Span{From: run.RangeFrom.Nanos(), To: run.RangeTo.Nanos()}
}

// filesRead is what published backfills have read.
type filesRead struct {
	catalog  *tables.Catalog
	hints    files.Hints
	lastRun  map[string]string // by path
	contents map[string]bool   // by digest
	checked  map[string]bool   // the paths that unreadOf has looked at
}

func newFilesRead(catalog *tables.Catalog, hints files.Hints) *filesRead {
	r := &filesRead{
		catalog:  catalog,
		hints:    hints,
		lastRun:  map[string]string{},
		contents: map[string]bool{},
		checked:  map[string]bool{},
	}
	for _, source := range claims.PublishedSources(catalog) {
		r.lastRun[source.Path] = source.RunID
		r.contents[files.ContentDigest(source.Digest)] = true
	}
	return r
}

// unreadOf returns the files of a failed run that no published backfill has read since, nor has
// read under another name. It returns no path twice, so ask of the latest run first.
func (r *filesRead) unreadOf(run tables.Run) []string {
	var unread []string
	for _, source := range r.catalog.Sources {
		if source.RunID != run.RunID || r.checked[source.Path] {
			continue
		}
		r.checked[source.Path] = true
		if r.lastRun[source.Path] > run.RunID || !canReadAgain(source.Path) {
			continue
		}
		_, digest, err := files.Identify(source.Path, r.hints)
		if err != nil || !r.contents[digest] {
			unread = append(unread, source.Source)
		}
	}
	return unread
}

// canReadAgain is false for a file that is gone, and for a pipe.
func canReadAgain(path string) bool {
	if blob.IsRemote(path) {
		return blob.Exists(path)
	}
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
