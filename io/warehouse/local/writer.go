package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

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

// holderFile describes the process that has the lock, for those who wait.
func (w *writer) holderFile() string { return w.lock.Path() + ".holder" }

func (w *writer) awaitLock(ctx context.Context, waiting func(holder string)) error {
	locked, err := w.lock.TryLock()
	if err != nil || locked {
		return err
	}
	holder, _ := os.ReadFile(w.holderFile()) // the text is only for people
	waiting(string(holder))
	_, err = w.lock.TryLockContext(ctx, 50*time.Millisecond)
	return err
}

// begin takes over from the last writer, which may have fixed the settings or died at its work.
func (w *writer) begin() error {
	// A cluster's workers may outlive that writer, and still add files to its folder. Nothing reads those.
	if err := os.RemoveAll(w.staging); err != nil && !errors.Is(err, syscall.ENOTEMPTY) {
		return err
	}
	if err := w.folder.checkSettings(w.settings); err != nil {
		return err
	}
	if err := os.WriteFile(w.holderFile(), []byte(warehouse.Holder(w.kind)), 0o666); err != nil {
		return err
	}
	return os.MkdirAll(w.staging, 0o777)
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
var settlementTables = []string{
	tables.DocumentRows.Name, tables.EntryRows.Name, tables.BillRows.Name, tables.AccountRows.Name,
}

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
	if err := w.commit(files, catalog); err != nil {
		return fmt.Errorf("publishing to %s: %w", w.folder.dir, err)
	}
	return nil
}

// commit makes a run's folder appear in a single rename.
func (w *writer) commit(files []tally.Output, catalog *tables.Catalog) error {
	name := catalog.Runs[0].RunID + "." + catalog.Runs[0].State
	draft := filepath.Join(w.staging, "commit")
	defer os.RemoveAll(draft) // otherwise the next publish would take along what a failed one left
	if err := gather(draft, name, files, catalog); err != nil {
		return err
	}
	commits := w.folder.path(commitsFolder)
	if err := os.Rename(draft, filepath.Join(commits, name)); err != nil {
		return err
	}
	if err := blob.Sync(commits); err != nil {
		return err
	}
	return w.folder.update(commits, w.folder.addCommits)
}

// fetch moves a file here, or copies one that is in Cloud Storage or on another disk.
func fetch(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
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
		if err := fetch(file.Path, path); err != nil {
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
	if err := listed.write(commit); err != nil {
		return err
	}
	if err := writeSpares(commit, listed.Files); err != nil {
		return err
	}
	return filepath.WalkDir(commit, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = blob.Sync(path)
		}
		return err
	})
}
