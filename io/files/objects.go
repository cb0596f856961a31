package files

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"tallyline/io/blob"
)

// addObjects adds what a name, a folder or a glob matches in Cloud Storage.
func (m *matcher) addObjects(pattern string) error {
	pattern = blob.Join(pattern)
	if strings.Count(pattern, "/") > len("//") {
		object, err := blob.At(pattern).Open(pattern)
		if err == nil {
			m.addObject(blob.Entry{Path: pattern, Size: object.Size()})
			return object.Close()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	dir := pattern
	if wildcard := strings.IndexAny(pattern, "*?[{"); wildcard >= 0 {
		dir = pattern[:strings.LastIndexByte(pattern[:wildcard], '/')]
	}
	if inArchiveWork(dir) {
		return nil
	}
	return m.addObjectsIn(dir, pattern)
}

func (m *matcher) addObjectsIn(dir, pattern string) error {
	if isArchiveWork(dir) {
		return nil
	}
	entries, err := blob.At(dir).List(dir)
	if slices.ContainsFunc(entries, func(entry blob.Entry) bool { return path.Base(entry.Path) == IgnoreMarker }) {
		return nil
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		switch entry := entries[i]; {
		case !isData(entry.Path):
		case entry.IsDir:
			err = m.addObjectsIn(entry.Path, pattern)
		case doublestar.MatchUnvalidated(pattern, entry.Path) || doublestar.MatchUnvalidated(pattern+"/**", entry.Path):
			m.addObject(entry)
		}
	}
	return err
}

func (m *matcher) addObject(object blob.Entry) {
	m.matches++
	if !m.seen[object.Path] {
		m.files = append(m.files, File{Path: object.Path, Size: object.Size})
	}
	m.seen[object.Path] = true
}
