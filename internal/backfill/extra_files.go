package backfill

import (
	"maps"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// extraFiles is those that a run has to read beside the ones that it has read.
type extraFiles struct {
	files []files.File
	// wholeDays is the days of linked files for which the run will then have all files. It can only
	// mark the others stale.
	wholeDays map[calendar.Day]bool
	// lost is the linked files that are known to share identities, but cannot be found.
	lost []linkedFile
}

// findExtraFiles looks for the linked files, and for the other files of their days, where runs last
// saw them.
func findExtraFiles(
	request *claims.Backfill, past *history, hints files.Hints, linked []linkedFile, read []tables.Source,
) extraFiles {
	if len(linked) == 0 {
		return extraFiles{}
	}
	picker := filePicker{
		finder: run.NewFileFinder(request.Before.Sources, hints),
		has:    maps.Clone(request.Given),
		paths:  map[string]bool{},
	}
	for _, source := range read {
		picker.paths[source.Path] = true
	}

	var lost []linkedFile
	linkedDays := map[calendar.Day]bool{}
	for _, file := range linked {
		found := picker.pick(file.source.Digest)
		if found {
			linkedDays[file.day] = true
		} else if file.matches != nil {
			lost = append(lost, file)
		}
	}
	whole := map[calendar.Day]bool{}
	for _, claim := range past.final.All() {
		if linkedDays[claim.Day] {
			whole[claim.Day] = true
		}
	}
	for _, source := range past.behind {
		if !linkedDays[source.Day] {
			continue
		}
		found := picker.pick(source.Digest)
		if !found {
			delete(whole, source.Day)
		}
	}
	return extraFiles{files: picker.picked, wholeDays: whole, lost: lost}
}

// filePicker gathers files by their content, each once.
type filePicker struct {
	finder *run.FileFinder
	has    map[string]bool // digests
	paths  map[string]bool
	picked []files.File
}

// pick reports whether the run has, or will have, a content.
func (p *filePicker) pick(digest string) bool {
	if p.has[digest] {
		return true
	}
	file, found := p.finder.FindOrGrown(digest)
	if found && !p.paths[file.Path] {
		p.picked = append(p.picked, file)
		p.paths[file.Path] = true
	}
	p.has[digest] = found
	return found
}
