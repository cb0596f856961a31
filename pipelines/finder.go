package pipelines

import (
	"slices"

	"tallyline/io/files"
	"tallyline/schemas/tables"
)

// fileFinder finds files that runs have read, by their content.
type fileFinder struct {
	hints files.Hints
	paths map[string][]string // by digest, those that are yet to be tried
	found map[string]files.File
}

func newFileFinder(sources []tables.Source, hints files.Hints) *fileFinder {
	f := &fileFinder{hints: hints, paths: map[string][]string{}, found: map[string]files.File{}}
	for _, source := range sources {
		if !slices.Contains(f.paths[source.Digest], source.Path) {
			f.paths[source.Digest] = append(f.paths[source.Digest], source.Path)
		}
	}
	return f
}

// find tries the given paths, and then each at which a run has seen the content.
func (f *fileFinder) find(digest string, likely ...string) (files.File, bool) {
	if file, ok := f.found[digest]; ok {
		return file, true
	}
	paths := slices.Concat(likely, f.paths[digest])
	delete(f.paths, digest)
	for _, path := range paths {
		if file, ok := files.Unchanged(path, digest, f.hints); ok {
			f.found[digest] = file
			return file, true
		}
	}
	return files.File{}, false
}
