// Package local is a warehouse in a folder:
//
//	tallyline.json                 its format version, window and timezone
//	commits/list.json              the names of all commits
//	commits/RUN/TABLE/*.parquet    rows; a run's folder appears all at once
//	commits/RUN/list.json          the size and checksum of each of those files
//	live/TABLE/*.parquet           rows of streams from Pub/Sub
//	live/list.json                 those of them that count, with sizes and checksums
//	staging/KIND/                  the work of the current writer of each kind
//	locks/                         held through the operating system, so never by the dead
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
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/io/warehouse"
)

// Folder is a warehouse, which need not exist yet.
type Folder struct {
	dir     string
	checker checker
	lost    sync.Map // the entries that lostFiles gave for a commit of format 1, by its files
}

// At returns the warehouse in dir.
func At(dir string) (*Folder, error) {
	absolute, err := filepath.Abs(dir)
	return &Folder{dir: absolute}, err
}

func (f *Folder) path(parts ...string) string { return filepath.Join(f.dir, filepath.Join(parts...)) }

// Location implements warehouse.Warehouse.
func (f *Folder) Location() string { return f.dir }

// Lock implements warehouse.Warehouse.
func (f *Folder) Lock(ctx context.Context, kind string, settings warehouse.Settings, waiting func(holder string)) (warehouse.Writer, error) {
	w := &writer{folder: f, kind: kind, staging: f.path("staging", kind), settings: settings, lock: flock.New(f.path("locks", kind))}
	if err := f.checkSettings(settings); err != nil {
		return nil, err
	}
	if err := f.prepare(); err != nil {
		return nil, err
	}
	holderFile := f.path("locks", kind+".holder")
	locked, err := w.lock.TryLock()
	if err == nil && !locked {
		holder, _ := os.ReadFile(holderFile) // it is only a courtesy
		waiting(string(holder))
		_, err = w.lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("locking the warehouse: %w", err)
	}
	// A cluster's workers may outlive the last writer, and still be adding files to its run's folder. Nothing reads those.
	if err = os.RemoveAll(w.staging); errors.Is(err, syscall.ENOTEMPTY) {
		err = nil
	}
	err = errors.Join(err, f.checkSettings(settings), os.WriteFile(holderFile, []byte(warehouse.Holder(kind)), 0o666), os.MkdirAll(w.staging, 0o777))
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// prepare makes the folder ready for a writer: a new warehouse, or one of the current format.
func (f *Folder) prepare() error {
	if !blob.Exists(f.path(files.IgnoreMarker)) && !blob.Exists(f.path(settingsFile)) {
		if err := f.claimFolder(); err != nil {
			return err
		}
	}
	err := errors.Join(os.WriteFile(f.path(files.IgnoreMarker), nil, 0o666), os.MkdirAll(f.path("locks"), 0o777))
	if err != nil {
		return err
	}
	return f.locked("settings", func() error {
		settings, err := f.readableSettings()
		switch {
		case errors.As(err, new(*warehouse.AbsentError)):
			return f.startLists()
		case err == nil && settings.Format == formatWithoutLists:
			return f.migrate(settings)
		}
		return err
	})
}

// claimFolder makes a folder that only its owner can read. It refuses one that has other files, which
// its marker would hide from --input.
func (f *Folder) claimFolder() error {
	entries, _ := os.ReadDir(f.dir) // any fault shows when the folder is made
	for _, entry := range entries {
		foreign := !strings.HasPrefix(entry.Name(), ".") && entry.Name() != "lost+found"
		if foreign && !blob.Exists(f.path(files.IgnoreMarker)) { // another writer may have just begun
			return fmt.Errorf("%s holds %s, and is not a warehouse; give --warehouse an empty or new folder", f.dir, entry.Name())
		}
	}
	if err := blob.MakePrivateFolder(f.dir); err != nil {
		return err
	}
	info, err := os.Stat(f.dir)
	if err == nil && info.Mode()&fs.ModeSetgid == 0 { // which says that a group is meant to share it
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
