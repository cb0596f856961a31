package local

import (
	"fmt"
	"io/fs"
	"os"

	"github.com/gofrs/flock"

	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

const (
	// formatWithoutLists is read as it is, until its first writer migrates it.
	formatWithoutLists = 1
	// In that format, a file with this extension names those that a merged file has replaced.
	replacesExtension = ".replaces"
)

var writerKinds = []string{
	tables.Backfill, tables.Stream, tables.Reconcile, tables.Recount, tables.Settle, tables.Alerting,
}

// migrate lists all files, and only then raises the format. Until then the lists mean nothing, so
// after a crash it starts again. The caller holds the lock of the settings.
func (f *Folder) migrate(settings warehouse.Settings) error {
	// A writer of the earlier release would add files that no list names.
	for _, kind := range writerKinds {
		lock := flock.New(f.path(locksFolder, kind))
		defer lock.Close() // it ends with the process at the latest
		locked, err := lock.TryLock()
		if err != nil {
			return err
		}
		if !locked {
			return fmt.Errorf("%s must be migrated, but a %s of an earlier release is writing to it; "+
				"stop that first", f.dir, kind)
		}
	}
	commits, lost, err := f.commits(formatWithoutLists)
	if err != nil {
		return err
	}
	if len(lost) > 0 {
		return lost[0]
	}
	notice.Printf("Listing the files of %s, which raises its format version to %d.", f.dir, tables.FormatVersion)
	var dirs []string
	for _, name := range commits {
		dirs = append(dirs, f.path(commitsFolder, name))
	}
	for _, dir := range append(dirs, f.path(commitsFolder), f.path(liveFolder)) {
		if err := f.relist(dir, ""); err != nil {
			return fmt.Errorf("listing %s: %w", dir, err)
		}
	}
	settings.Format = tables.FormatVersion
	if err := f.writeSettings(settings); err != nil {
		return err
	}
	notes, _ := fs.Glob(os.DirFS(f.path(liveFolder)), "*/*"+replacesExtension) // the pattern is good
	for _, note := range notes {
		_ = os.Remove(f.path(liveFolder, note)) // nothing reads it any more
	}
	return nil
}
