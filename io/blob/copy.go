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

// InParallel calls do with every item and its index, Parallel at a time, and returns the first error.
func InParallel[T any](items []T, do func(index int, item T) error) error {
	var calls errgroup.Group
	calls.SetLimit(Parallel)
	for i, item := range items {
		calls.Go(func() error { return do(i, item) })
	}
	return calls.Wait()
}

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
	return Ignore(fs.ErrExist, At(path).Create(path, write))
}

// Copy writes a file's content under a name that is unique.
func Copy(from, to string) error {
	source, err := At(from).Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return CreateUnique(to, From(source))
}

// RemoveAll deletes a folder and all that it holds.
func RemoveAll(dir string) error {
	if !IsRemote(dir) {
		return os.RemoveAll(dir)
	}
	files, err := Walk(dir)
	removeErr := InParallel(files, func(_ int, file Entry) error { return At(dir).Remove(file.Path) })
	return errors.Join(err, removeErr)
}
