package files

import (
	"path"
	"slices"

	"tallyline/io/blob"
)

// archiveWorkFolders are those of an archive that hold no input.
var archiveWorkFolders = []string{"journal", "index", "manifest", "damaged"}

// isArchiveWork reports whether a folder is one of those.
func isArchiveWork(dir string) bool {
	return slices.Contains(archiveWorkFolders, path.Base(dir)) && !blob.IsBucket(dir) &&
		blob.Exists(blob.Join(dir, "..", ArchiveMarker))
}

// inArchiveWork reports whether a path leads through one.
func inArchiveWork(file string) bool {
	for dir := blob.Dir(file); dir != file && !blob.IsBucket(file); file, dir = dir, blob.Dir(dir) {
		if isArchiveWork(dir) {
			return true
		}
	}
	return false
}
