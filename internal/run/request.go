package run

import (
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// request is what a backfill was asked to do.
type request struct {
	input Input
	span  calendar.Span
	draft bool
}

// SetRequest tells a backfill's run what it was asked to do. If the run fails, Fail records that,
// so that a close can tell whether a later backfill has made up for it.
func (r *Run) SetRequest(input Input, span calendar.Span, draft bool) {
	r.request = &request{input: input, span: span, draft: draft}
}

// recordRequest adds the request to the rows of a failed run.
func (r *Run) recordRequest(catalog *tables.Catalog) {
	if r.request.draft {
		r.Row.Note = new("draft")
		return
	}
	if len(catalog.Sources) > 0 { // the run got far enough to list its files and its range
		return
	}
	r.SetRange(r.request.span)
	for _, file := range r.request.input.Files {
		// An archive has thousands of files, and its next backfill finds the new ones by itself.
		if r.request.input.ArchiveOf(file) != nil {
			continue
		}
		absolute, _ := blob.Absolute(file.Path) // without it, any later backfill will do
		catalog.Sources = append(catalog.Sources, tables.Source{
			RunID:  r.Row.RunID,
			Source: files.Label(file.Path),
			Path:   files.Label(absolute),
		})
	}
}
