// Package local is a warehouse in a folder:
//
//	tallyline.json                 its format version, window and timezone
//	commits/RUN/TABLE/*.parquet    rows; a run's folder appears all at once
//	live/TABLE/*.parquet           rows of streams from Pub/Sub, which appear file by file
//	staging/KIND/                  the work of the current writer of each kind
//	locks/                         held through the operating system, so never by the dead
package local

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"tallyline/io/files"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/tables"
)

// Folder is a warehouse, which need not exist yet.
type Folder struct{ dir string }

// At returns the warehouse in dir.
func At(dir string) (*Folder, error) {
	absolute, err := filepath.Abs(dir)
	return &Folder{dir: absolute}, err
}

func (f *Folder) path(parts ...string) string { return filepath.Join(f.dir, filepath.Join(parts...)) }

// Location implements warehouse.Warehouse.
func (f *Folder) Location() string { return f.dir }

const settingsFile = "tallyline.json"

func (f *Folder) settings() (settings warehouse.Settings, err error) {
	text, err := os.ReadFile(f.path(settingsFile))
	if err != nil {
		return settings, err
	}
	if err := json.Unmarshal(text, &settings); err != nil {
		return settings, fmt.Errorf("%s is damaged: %w", f.path(settingsFile), err)
	}
	return settings, nil
}

func (f *Folder) readableSettings() (warehouse.Settings, error) {
	settings, err := f.settings()
	if errors.Is(err, fs.ErrNotExist) {
		err = &warehouse.AbsentError{Location: f.dir}
	} else if err == nil {
		err = settings.CheckFormat()
	}
	return settings, err
}

// Lock implements warehouse.Warehouse.
func (f *Folder) Lock(ctx context.Context, kind string, settings warehouse.Settings, waiting func(holder string)) (warehouse.Writer, error) {
	w := &writer{folder: f, staging: f.path("staging", kind), settings: settings, lock: flock.New(f.path("locks", kind))}
	if err := w.checkSettings(); err != nil {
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
	err = errors.Join(err, w.checkSettings(), os.WriteFile(holderFile, []byte(warehouse.Holder(kind)), 0o666), os.MkdirAll(w.staging, 0o777))
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// prepare refuses a folder that has other files, which its marker would hide from --input.
func (f *Folder) prepare() error {
	entries, _ := os.ReadDir(f.dir) // any fault shows when the folders are made
	for _, entry := range entries {
		if _, err := os.Stat(f.path(files.IgnoreMarker)); err == nil {
			break
		}
		if _, err := os.Stat(f.path(settingsFile)); err != nil && !strings.HasPrefix(entry.Name(), ".") && entry.Name() != "lost+found" {
			return fmt.Errorf("%s holds %s, and is not a warehouse; give --warehouse an empty or new folder", f.dir, entry.Name())
		}
	}
	if err := os.MkdirAll(f.dir, 0o777); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(f.path(files.IgnoreMarker), nil, 0o666), os.MkdirAll(f.path("locks"), 0o777), os.MkdirAll(f.path("commits"), 0o777))
}

// list returns the current files of each table. A commit is there whole or not at all. If one appears
// meanwhile it starts again, because live rows may build on that.
func (f *Folder) list() (map[string][]string, error) {
	for {
		before, beforeErr := namesIn(f.path("commits"))
		byTable, err := f.listOnce()
		after, afterErr := namesIn(f.path("commits"))
		if err = cmp.Or(beforeErr, err, afterErr); err != nil || len(after) == len(before) {
			return byTable, err
		}
	}
}

func (f *Folder) listOnce() (map[string][]string, error) {
	byTable := map[string][]string{}
	found, err := rowfile.List(f.path("commits"))
	for _, file := range found {
		byTable[file.Table] = append(byTable[file.Table], file.Path)
	}
	// Progress and claims vouch for what a stream has added before them, so they are listed before that.
	order := []string{tables.ProgressLog.Name, tables.Claims.Name}
	for _, table := range tables.All() {
		if !slices.Contains(order, table.Name) {
			order = append(order, table.Name)
		}
	}
	for _, table := range order {
		live, liveErr := f.listLive(table)
		for _, name := range live.current {
			byTable[table] = append(byTable[table], live.path(name))
		}
		err = errors.Join(err, liveErr)
	}
	return byTable, err
}
