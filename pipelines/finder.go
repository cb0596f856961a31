package pipelines

import (
	"tallyline/io/files"
	"tallyline/schemas/tables"
)

// fileFinder finds files that runs have read, by their content. It reads no path twice.
type fileFinder struct {
	hints files.Hints
	paths map[string][]string // by digest, where runs have seen it
	moved []string            // where any of them may be now
	read  map[string]bool
	found map[string]files.File
}

func newFileFinder(sources []tables.Source, hints files.Hints, moved ...files.File) *fileFinder {
	f := &fileFinder{hints: hints, paths: map[string][]string{}, read: map[string]bool{}, found: map[string]files.File{}}
	for _, source := range sources {
		f.paths[source.Digest] = append(f.paths[source.Digest], source.Path)
	}
	for _, file := range moved {
		f.moved = append(f.moved, file.Path)
	}
	return f
}

func (f *fileFinder) find(digest string) (files.File, bool) {
	for _, paths := range [][]string{f.paths[digest], f.moved} {
		for i := 0; i < len(paths) && f.found[digest].Path == ""; i++ {
			if f.read[paths[i]] {
				continue
			}
			f.read[paths[i]] = true
			if file, has, err := files.Identify(paths[i], f.hints); err == nil {
				f.found[has] = file
			}
		}
	}
	file, ok := f.found[digest]
	return file, ok
}
