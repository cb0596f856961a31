// Package files finds input files and cuts them into chunks of whole records, whatever their format.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"tallyline/io/blob"
)

// File is one input of a run.
type File struct {
	Path string
	Size int64
	// Overlap is nil until overlap.Resolve has set it, and where rows merge.
	Overlap *Overlap
}

// Compressed reports whether the file's name says that it is.
func (f File) Compressed() bool {
	return slices.Contains([]string{".gz", ".zst", ".parquet", ".avro"}, filepath.Ext(f.Path))
}

// IgnoreMarker is a file whose folder holds no input, such as a warehouse beside the events.
const IgnoreMarker = ".tallyline-ignore"

// ArchiveMarker is the file that makes its folder an archive.
const ArchiveMarker = "tallyline-archive.json"

// Match returns the files that the paths name, each once. A path is a file, a folder or a glob,
// and one that matches nothing is an error.
func Match(paths []string) (_ []File, err error) {
	m := matcher{seen: map[string]bool{}}
	for _, path := range paths {
		before := m.matches
		switch _, err = os.Stat(path); {
		case blob.IsRemote(path):
			err = m.addObjects(path)
		case strings.Contains(path, "://"):
			err = fmt.Errorf("%s: a path is local or begins with gs://", path)
		case errors.Is(err, fs.ErrNotExist):
			err = m.addGlob(path)
		default:
			err = m.add(path)
		}
		if err != nil {
			return nil, err
		}
		if m.matches == before {
			return nil, fmt.Errorf("%s matches no file", path)
		}
	}
	return m.files, nil
}

type matcher struct {
	files   []File
	seen    map[string]bool // resolved paths of files, and of the folders being walked
	matches int
}

func (m *matcher) addGlob(pattern string) error {
	paths, err := doublestar.FilepathGlob(pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden())
	if err != nil {
		return fmt.Errorf("%s: %w", pattern, err)
	}
	slices.Sort(paths)
	for _, path := range paths {
		if !isData(path) || inArchiveWork(path) || blob.Exists(filepath.Join(filepath.Dir(path), IgnoreMarker)) {
			continue
		}
		if err := m.add(path); err != nil {
			return err
		}
	}
	return nil
}

func isData(path string) bool {
	name := filepath.Base(path)
	return !strings.HasPrefix(name, ".") && !strings.HasPrefix(name, "~$") && name != "_SUCCESS" &&
		name != ArchiveMarker &&
		!slices.Contains([]string{".md", ".yaml", ".yml"}, filepath.Ext(name))
}

func (m *matcher) add(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	resolved, err := filepath.Abs(path)
	if err == nil && (info.IsDir() || info.Mode().IsRegular()) {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil {
		return err
	}
	return m.addResolved(path, resolved, info)
}

func (m *matcher) addResolved(path, resolved string, info fs.FileInfo) error {
	if info.IsDir() {
		return m.addFolder(path, resolved)
	}
	m.matches++
	if !m.seen[resolved] {
		m.files = append(m.files, File{Path: filepath.Clean(path), Size: info.Size()})
	}
	m.seen[resolved] = true
	return nil
}

func (m *matcher) addFolder(dir, resolved string) error {
	if _, err := os.Stat(filepath.Join(dir, IgnoreMarker)); err == nil || m.seen[resolved] || isArchiveWork(resolved) {
		return nil
	}
	m.seen[resolved] = true
	defer delete(m.seen, resolved)
	entries, err := os.ReadDir(dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		var info fs.FileInfo
		switch entry, path := entries[i], filepath.Join(dir, entries[i].Name()); {
		case !isData(path):
		case entry.Type()&fs.ModeSymlink != 0: // resolving costs a system call for each folder above
			err = m.add(path)
		default:
			if info, err = entry.Info(); err == nil {
				err = m.addResolved(path, filepath.Join(resolved, entry.Name()), info)
			}
		}
	}
	return err
}

// Label returns a path as the warehouse stores it, in valid UTF-8.
func Label(path string) string { return strings.ToValidUTF8(path, "\ufffd") }
