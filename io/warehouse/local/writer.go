package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"tallyline/io/blob"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

type writer struct {
	folder   *Folder
	kind     string
	staging  string
	settings warehouse.Settings
	lock     *flock.Flock
}

func (w *writer) Staging() string { return w.staging }

// Advance needs no check, since a lock on a file lasts as long as its process.
func (w *writer) Advance(ctx context.Context, progress tables.Progress) error {
	return w.folder.Append(ctx, func(dir string) ([]tally.Output, error) {
		return rowfile.WriteCatalog(dir, &tables.Catalog{Progress: []tables.Progress{progress}})
	})
}

func (w *writer) Close() error { return errors.Join(os.RemoveAll(w.staging), w.lock.Close()) }

// settlementTables are checked before each settle, whose index could hide their damage.
var settlementTables = []string{tables.DocumentRows.Name, tables.EntryRows.Name, tables.BillRows.Name, tables.AccountRows.Name}

func (w *writer) Catalog(context.Context) (*tables.Catalog, error) {
	found, err := w.folder.currentContents()
	if found == nil {
		return new(tables.Catalog), err
	}
	for _, dir := range found.outdated {
		if err := w.folder.listRestored(dir); err != nil {
			return nil, err
		}
	}
	if err := w.folder.restoreFromSpares(found.of(sparedTables...)); err != nil {
		return nil, err
	}
	if w.kind == tables.Settle {
		if _, err := w.folder.requireWhole(found.of(settlementTables...)); err != nil {
			return nil, err
		}
	}
	return rowfile.ReadCatalog(func(table string) ([]string, error) {
		files, err := w.folder.requireWhole(found.of(table))
		return pathsOf(files), err
	})
}

func (w *writer) Publish(_ context.Context, files []tally.Output, catalog *tables.Catalog) error {
	if err := w.folder.fixSettings(w.settings, !catalog.Failed()); err != nil {
		return err
	}
	name := catalog.Runs[0].RunID + "." + catalog.Runs[0].State
	commit := filepath.Join(w.staging, "commit")
	defer os.RemoveAll(commit) // or the next publish would take along what a failed one left
	err := gather(commit, name, files, catalog)
	if err == nil {
		err = os.Rename(commit, w.folder.path(commitsFolder, name))
	}
	if err == nil {
		err = blob.Sync(w.folder.path(commitsFolder))
	}
	if err == nil {
		err = w.folder.listCommits()
	}
	if err != nil {
		return fmt.Errorf("publishing to %s: %w", w.folder.dir, err)
	}
	return nil
}

// fetch moves a file here, or copies one that is in Cloud Storage or on another disk.
func fetch(from, to string) error {
	if !blob.IsRemote(from) && os.Rename(from, to) == nil {
		return nil
	}
	return blob.Copy(from, to)
}

// gather puts all of a run's files, and their list, into one folder, durably.
func gather(commit, name string, files []tally.Output, catalog *tables.Catalog) error {
	gathered, err := rowfile.WriteCatalog(commit, catalog)
	if err != nil {
		return err
	}
	for _, file := range files {
		path := filepath.Join(commit, file.Table, filepath.Base(file.Path))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), fetch(file.Path, path)); err != nil {
			return err
		}
		gathered = append(gathered, tally.Output{Table: file.Table, Path: path})
	}
	listed := &list{Folder: name, Files: make([]entry, len(gathered))}
	for i, file := range gathered {
		if listed.Files[i], err = describeFile(file.Path); err != nil {
			return err
		}
	}
	if err := errors.Join(listed.write(commit), writeSpares(commit, listed.Files)); err != nil {
		return err
	}
	return filepath.WalkDir(commit, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = blob.Sync(path)
		}
		return err
	})
}
