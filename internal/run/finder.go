package run

import (
	"slices"

	"tallyline/io/files"
	"tallyline/schemas/tables"
)

// FileFinder finds files that runs have read, by their content. It reads no path twice.
type FileFinder struct {
	hints files.Hints
	paths map[string][]string // by digest, where runs have seen it
	sizes map[string]int64    // by digest, where known
	moved []string            // where any of them may be now

	read  map[string]bool       // paths
	found map[string]files.File // by the digest of the content
}

// NewFileFinder looks where the sources were read, and then among the moved files.
func NewFileFinder(sources []tables.Source, hints files.Hints, moved ...files.File) *FileFinder {
	f := &FileFinder{
		hints: hints,
		paths: map[string][]string{},
		sizes: map[string]int64{},
		read:  map[string]bool{},
		found: map[string]files.File{},
	}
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

// Find returns a file with exactly a content.
func (f *FileFinder) Find(digest string) (files.File, bool) {
	content := files.ContentDigest(digest)
	for _, paths := range [][]string{f.paths[digest], f.moved} {
		for _, path := range paths {
			if file, found := f.found[content]; found {
				return file, true
			}
			f.identify(path)
		}
	}
	file, found := f.found[content]
	return file, found
}

// identify notes what a path holds, unless it cannot be read.
func (f *FileFinder) identify(path string) {
	if f.read[path] {
		return
	}
	f.read[path] = true
	if file, content, err := files.Identify(path, f.hints); err == nil {
		f.found[content] = file
	}
}

// FindOrGrown also takes a file that has been appended to since.
func (f *FileFinder) FindOrGrown(digest string) (files.File, bool) {
	if file, found := f.Find(digest); found {
		return file, true
	}
	earlier := []files.Prefix{{Digest: files.ContentDigest(digest), Size: f.sizes[digest]}}
	for _, file := range f.found {
		if !slices.Contains(f.paths[digest], file.Path) {
			continue
		}
		prefixes, err := files.FindPrefixes(file.Path, earlier, false)
		if err == nil && len(prefixes) > 0 {
			return file, true
		}
	}
	return files.File{}, false
}
