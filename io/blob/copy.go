package blob

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// Parallel is how many calls to an object store are worth making at once.
const Parallel = 16

// CreateUnique is Store.Create for a name that nobody else can have chosen. A file that is already
// there came from an earlier attempt whose answer was lost. On disk it leaves the sync of the folder
// to whoever publishes the file.
func CreateUnique(path string, write func(io.Writer) error) error {
	if !IsRemote(path) {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		return writeWhole(path, write, os.Rename)
	}
	if err := At(path).Create(path, write); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Copy writes a file's content under a name that is unique.
func Copy(from, to string) error {
	source, err := At(from).Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return CreateUnique(to, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}

// RemoveAll deletes a folder and all that it holds.
func RemoveAll(dir string) error {
	if !IsRemote(dir) {
		return os.RemoveAll(dir)
	}
	files, err := Walk(dir)
	var removals errgroup.Group
	removals.SetLimit(Parallel)
	for _, file := range files {
		removals.Go(func() error { return At(dir).Remove(file.Path) })
	}
	return errors.Join(err, removals.Wait())
}
