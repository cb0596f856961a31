// Package local is a warehouse in a folder. Each run's Parquet files appear all at once as a commit,
// lists hold their checksums, and DuckDB runs the views over them.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/io/warehouse"
)

// The folders of a warehouse.
const (
	commitsFolder = "commits" // one folder for each run
	liveFolder    = "live"    // the rows of streams from Pub/Sub
	stagingFolder = "staging" // the work in progress of each kind of writer
	locksFolder   = "locks"
)

// Folder is a warehouse, which need not exist yet.
type Folder struct {
	dir      string
	checker  checker
	unlisted sync.Map // the *list that stands in for that of a commit of format 1, by its files
}

// At returns the warehouse in dir.
func At(dir string) (*Folder, error) {
	absolute, err := filepath.Abs(dir)
	return &Folder{dir: absolute}, err
}

func (f *Folder) path(parts ...string) string { return filepath.Join(f.dir, filepath.Join(parts...)) }

// Location implements warehouse.Warehouse.
func (f *Folder) Location() string { return f.dir }

// Lock implements warehouse.Warehouse. The operating system holds the lock, so it ends with its process.
func (f *Folder) Lock(
	ctx context.Context, kind string, settings warehouse.Settings, waiting func(holder string),
) (warehouse.Writer, error) {
	if err := f.checkSettings(settings); err != nil {
		return nil, err
	}
	if err := f.prepare(); err != nil {
		return nil, err
	}
	w := &writer{
		folder:   f,
		kind:     kind,
		staging:  f.path(stagingFolder, kind),
		settings: settings,
		lock:     flock.New(f.path(locksFolder, kind)),
	}
	if err := w.awaitLock(ctx, waiting); err != nil {
		return nil, fmt.Errorf("locking the warehouse: %w", err)
	}
	if err := w.begin(); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// prepare makes the folder ready for a writer: a new warehouse, or one of the current format.
func (f *Folder) prepare() error {
	if !blob.Exists(f.path(files.IgnoreMarker)) && !blob.Exists(f.path(settingsFile)) {
		if err := f.makeFolder(); err != nil {
			return err
		}
	}
	if err := os.WriteFile(f.path(files.IgnoreMarker), nil, 0o666); err != nil {
		return err
	}
	if err := os.MkdirAll(f.path(locksFolder), 0o777); err != nil {
		return err
	}
	return f.locked(settingsLock, func() error {
		settings, err := f.readSettings()
		switch {
		case isAbsent(err):
			return f.startLists()
		case err == nil && settings.Format == formatWithoutLists:
			return f.migrate(settings)
		}
		return err
	})
}

// makeFolder makes a folder that only its owner can read. It refuses one that has other files, which
// its marker would hide from --input.
func (f *Folder) makeFolder() error {
	entries, _ := os.ReadDir(f.dir) // any fault shows when the folder is made
	for _, entry := range entries {
		foreign := !strings.HasPrefix(entry.Name(), ".") && entry.Name() != "lost+found"
		if foreign && !blob.Exists(f.path(files.IgnoreMarker)) { // another writer may have just begun
			return fmt.Errorf("%s holds %s, and is not a warehouse; give --warehouse an empty or new folder",
				f.dir, entry.Name())
		}
	}
	if err := blob.MakePrivateFolder(f.dir); err != nil {
		return err
	}
	info, err := os.Stat(f.dir)
	if err == nil && info.Mode()&fs.ModeSetgid == 0 { // setgid says that a group is meant to share it
		_ = os.Chmod(f.dir, 0o700) // a mounted volume may belong to another, who decides
	}
	return err
}

// startLists writes the empty lists of a new warehouse.
func (f *Folder) startLists() error {
	for _, name := range []string{commitsFolder, liveFolder} {
		if blob.Exists(f.path(name, listFile)) {
			continue
		}
		if err := f.relist(f.path(name), ""); err != nil {
			return err
		}
	}
	return nil
}
