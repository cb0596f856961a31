package run

import (
	"slices"

	"tallyline/io/files"
	"tallyline/schemas/tables"
)

// fileFinder finds files that runs have read, by their content. It reads no path twice.
type fileFinder struct {
	hints files.Hints
	paths map[string][]string // by digest, where runs have seen it
	sizes map[string]int64    // by digest, where known
	moved []string            // where any of them may be now
	read  map[string]bool
	found map[string]files.File
}

func NewFileFinder(sources []tables.Source, hints files.Hints, moved ...files.File) *fileFinder {
	f := &fileFinder{hints: hints, paths: map[string][]string{}, read: map[string]bool{}, found: map[string]files.File{}}
	f.sizes = map[string]int64{}
	for _, source := range sources {
		if source.Size != nil {
			f.sizes[source.Digest] = *source.Size
		}
		f.paths[source.Digest] = append(f.paths[source.Digest], source.Path)
	}
	for _, file := range moved {
		f.moved = append(f.moved, file.Path)
	}
	return f
}

func (f *fileFinder) Find(digest string) (files.File, bool) {
	content := files.ContentDigest(digest)
	for _, paths := range [][]string{f.paths[digest], f.moved} {
		for i := 0; i < len(paths) && f.found[content].Path == ""; i++ {
			if f.read[paths[i]] {
				continue
			}
			f.read[paths[i]] = true
			if file, has, err := files.Identify(paths[i], f.hints); err == nil {
				f.found[has] = file
			}
		}
	}
	file, ok := f.found[content]
	return file, ok
}

// FindOrGrown also takes a file that has been appended to since.
func (f *fileFinder) FindOrGrown(digest string) (files.File, bool) {
	if file, ok := f.Find(digest); ok {
		return file, true
	}
	earlier := []files.Prefix{{Digest: files.ContentDigest(digest), Size: f.sizes[digest]}}
	for _, file := range f.found {
		if !slices.Contains(f.paths[digest], file.Path) {
			continue
		}
		if found, _ := files.FindPrefixes(file.Path, earlier, false); len(found) > 0 { // else it is not found
			return file, true
		}
	}
	return files.File{}, false
}
