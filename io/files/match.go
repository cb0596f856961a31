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
)

// File is one input of a run.
type File struct {
	Path string
	Size int64
}

// IgnoreMarker is a file whose folder holds no input, such as a warehouse beside the events.
const IgnoreMarker = ".tallyline-ignore"

// Match returns the files that the paths name, each once. A path is a file, a folder or a glob,
// and one that matches nothing is an error.
func Match(paths []string) ([]File, error) {
	m := matcher{seen: map[string]bool{}}
	for _, path := range paths {
		if strings.Contains(path, "://") {
			return nil, fmt.Errorf("%s: only local paths can be read", path)
		}
		before := m.matches
		_, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			err = m.addGlob(path)
		} else {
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
	return m.addFound(paths)
}

// addFound adds what a folder or a glob turned up, less what is plainly not data.
func (m *matcher) addFound(paths []string) error {
	for _, path := range paths {
		name := filepath.Base(path)
		if strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || name == "_SUCCESS" ||
			slices.Contains([]string{".md", ".yaml", ".yml"}, filepath.Ext(name)) {
			continue
		}
		if err := m.add(path); err != nil {
			return err
		}
	}
	return nil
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
	if !info.IsDir() {
		if m.matches++; !m.seen[resolved] {
			m.files = append(m.files, File{Path: filepath.Clean(path), Size: info.Size()})
		}
		m.seen[resolved] = true
		return nil
	}
	if _, err := os.Stat(filepath.Join(path, IgnoreMarker)); err == nil || m.seen[resolved] {
		return nil
	}
	m.seen[resolved] = true
	defer delete(m.seen, resolved)
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(path, entry.Name())
	}
	return m.addFound(paths)
}

// Label returns a path as the warehouse stores it, in valid UTF-8.
func Label(path string) string { return strings.ToValidUTF8(path, "\ufffd") }
