// Package blob reads and writes whole files, on disk or in an object store such as Cloud Storage.
// A missing file is always fs.ErrNotExist.
package blob

import (
	"errors"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// File is open for reading.
type File interface {
	io.ReadCloser
	io.ReaderAt
	Size() int64
}

// Entry is a file or a folder.
type Entry struct {
	Path  string
	Size  int64
	IsDir bool
}

// Store is where some paths lead. What it writes appears whole or not at all, with any missing folders.
type Store interface {
	Open(path string) (File, error)
	// Create writes a durable file, or fails with fs.ErrExist. Of two at once, one succeeds.
	Create(path string, write func(io.Writer) error) error
	// Replace writes a durable file, in place of any that is there.
	Replace(path string, write func(io.Writer) error) error
	// Put writes or replaces a file that a power cut may lose.
	Put(path string, content []byte) error
	// List returns what a folder holds, in order of name. A missing folder is empty.
	List(dir string) ([]Entry, error)
	// Remove deletes a file, if it is there.
	Remove(path string) error
}

// IsRemote reports whether the path is in an object store.
func IsRemote(path string) bool { return providerOf(path) != nil }

// IsBucket reports whether the path is the top of a bucket.
func IsBucket(path string) bool {
	p := providerOf(path)
	return p != nil && !strings.Contains(path[len(p.prefix):], "/")
}

// At returns the store of a path.
func At(path string) Store {
	if p := providerOf(path); p != nil {
		return p
	}
	return disk{}
}

// Join joins the parts of a path.
func Join(dir string, names ...string) string {
	if p := providerOf(dir); p != nil {
		return p.prefix + path.Join(dir[len(p.prefix):], path.Join(names...))
	}
	return filepath.Join(dir, filepath.Join(names...))
}

// Dir returns the folder of a file.
func Dir(file string) string {
	if IsRemote(file) {
		return strings.TrimSuffix(file, "/"+path.Base(file))
	}
	return filepath.Dir(file)
}

// Absolute returns a path that means the same in any process.
func Absolute(path string) (string, error) {
	if IsRemote(path) {
		return Join(path), nil
	}
	return filepath.Abs(path)
}

// ReadFile returns a file's content.
func ReadFile(path string) ([]byte, error) {
	file, err := At(path).Open(path)
	if err != nil {
		return nil, err
	}
	content := make([]byte, file.Size())
	_, err = io.ReadFull(file, content)
	return content, errors.Join(err, file.Close())
}

// Exists reports whether a file can be opened.
func Exists(path string) bool {
	file, err := At(path).Open(path)
	return err == nil && file.Close() == nil
}

// Names returns the names in a folder that begin with a prefix, in order. On disk it is much quicker than List.
func Names(dir, prefix string) (names []string, err error) {
	if IsRemote(dir) {
		var entries []Entry
		entries, err = At(dir).List(dir)
		for _, entry := range entries {
			names = append(names, path.Base(entry.Path))
		}
	} else {
		names, err = namesOnDisk(dir)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
	slices.Sort(names)
	return names, err
}

// Walk returns all files under a folder.
func Walk(dir string) ([]Entry, error) {
	entries, err := At(dir).List(dir)
	if err != nil {
		return nil, err
	}
	var files []Entry
	for _, entry := range entries {
		if !entry.IsDir {
			files = append(files, entry)
			continue
		}
		found, err := Walk(entry.Path)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

// Ignore returns err, unless it is of the harmless kind.
func Ignore(harmless, err error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// From returns a function for Store.Create that writes all that source yields.
func From(source io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	}
}

// Bytes returns a function for Store.Create that writes the parts.
func Bytes(parts ...[]byte) func(io.Writer) error {
	return func(w io.Writer) error {
		for _, part := range parts {
			if _, err := w.Write(part); err != nil {
				return err
			}
		}
		return nil
	}
}
