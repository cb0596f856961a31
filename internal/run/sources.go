package run

import (
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/schemas/tables"
)

// Sources returns the catalog's row for each file, with what the run's report says of it.
func (r *Run) Sources(in Input) []tables.Source {
	sources := make([]tables.Source, len(in.Files))
	for i, file := range in.Files {
		absolute, _ := blob.Absolute(file.Path) // without it, explain asks for --input
		aside := r.Report.Aside[uint32(i)]
		sources[i] = tables.Source{
			RunID:    r.Row.RunID,
			Source:   files.Label(file.Path),
			Path:     files.Label(absolute),
			Digest:   r.Report.Digests[uint32(i)],
			Size:     tables.Optional(r.Report.Sizes[uint32(i)]),
			Latest:   tables.Optional(tables.MicrosOf(file.Overlap.Reach())),
			SetAside: tables.Optional(aside.Records),
			Waiting:  tables.Optional(aside.ByIdentity),
		}
	}
	return sources
}
