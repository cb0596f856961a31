package local

import (
	"context"
	"fmt"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Expire deletes the files in which every row has expired.
func (w *writer) Expire(_ context.Context, today calendar.Day) error {
	found, err := w.folder.currentContents()
	if found == nil {
		return err
	}
	byFolder := map[string][]stored{}
	for _, file := range slices.Concat(found.of(tables.Expiring()...), found.retired) {
		if file.ExpiresOn != 0 && file.ExpiresOn <= today {
			byFolder[file.dir] = append(byFolder[file.dir], file)
		}
	}
	for dir, files := range byFolder {
		if err := w.folder.discard(dir, files); err != nil {
			return fmt.Errorf("deleting expired detail: %w", err)
		}
	}
	return nil
}

// discard takes some files off their folder's list, and then deletes them.
func (f *Folder) discard(dir string, files []stored) error {
	err := f.update(dir, func(l *list) error {
		l.retire(files, "")
		return nil
	})
	if err != nil {
		return err
	}
	return f.sweep(dir, func(e entry) bool { return e.MergedInto == "" })
}
