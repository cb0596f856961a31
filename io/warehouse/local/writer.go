package local

import (
	"context"
	"encoding/json"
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
	staging  string
	settings warehouse.Settings
	lock     *flock.Flock
}

func (w *writer) Staging() string { return w.staging }

// Advance needs no check, since a lock on a file lasts as long as its process.
func (w *writer) Advance(ctx context.Context, progress tables.Progress) error {
	return w.folder.Append(ctx, func(dir string) ([]tally.Output, error) {
		return rowfile.WriteLedger(dir, &tables.Ledger{Progress: []tables.Progress{progress}})
	})
}

// Hold has nothing to do, since a lock on a file lasts as long as its process.
func (*writer) Hold(context.Context) error { return nil }

func (w *writer) Close() error { return errors.Join(os.RemoveAll(w.staging), w.lock.Close()) }

func (w *writer) checkSettings() error {
	has, err := w.folder.settings()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return has.Accept(w.settings)
}

// fixSettings gives a new warehouse its format version and, with its first numbers, its window and
// timezone.
func (w *writer) fixSettings(withNumbers bool) error {
	lock := flock.New(w.folder.path("locks", "settings"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	has, err := w.folder.settings()
	if err == nil && (has.Fixed() || !withNumbers) || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return w.checkSettings()
	}
	settings := w.settings
	if !withNumbers {
		settings = warehouse.Settings{Format: settings.Format}
	}
	draft, err := os.Create(filepath.Join(w.staging, settingsFile))
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(draft).Encode(settings), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(draft.Name(), w.folder.path(settingsFile)), blob.Sync(w.folder.dir))
}

func (w *writer) Ledger(context.Context) (*tables.Ledger, error) {
	byTable, err := w.folder.list()
	if err != nil {
		return nil, err
	}
	return rowfile.ReadLedger(func(table string) ([]string, error) { return byTable[table], nil })
}

func (w *writer) Publish(_ context.Context, files []tally.Output, ledger *tables.Ledger) error {
	if err := w.fixSettings(!ledger.Failed()); err != nil {
		return err
	}
	commit := filepath.Join(w.staging, "commit")
	defer os.RemoveAll(commit) // or the next publish would take along what a failed one left
	err := gather(commit, files, ledger)
	if err == nil {
		err = os.Rename(commit, w.folder.path("commits", ledger.Runs[0].RunID+"."+ledger.Runs[0].State))
	}
	if err == nil {
		err = blob.Sync(w.folder.path("commits"))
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

// gather puts all of a run's files into one folder, durably.
func gather(commit string, files []tally.Output, ledger *tables.Ledger) error {
	if _, err := rowfile.WriteLedger(commit, ledger); err != nil {
		return err
	}
	for _, file := range files {
		dir := filepath.Join(commit, file.Table)
		if err := errors.Join(os.MkdirAll(dir, 0o777), fetch(file.Path, filepath.Join(dir, filepath.Base(file.Path)))); err != nil {
			return err
		}
	}
	return filepath.WalkDir(commit, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = blob.Sync(path)
		}
		return err
	})
}
