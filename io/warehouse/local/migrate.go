package local

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/parquet-go/parquet-go"

	"tallyline/io/blob"
	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/tables"
)

const (
	// formatWithoutLists is read as it is, until its first writer migrates it.
	formatWithoutLists = 1
	// In that format, a file with this extension names those that a merged file has replaced.
	replacesExtension = ".replaces"
)

// migrate lists all files, and only then raises the format. Until then the lists mean nothing, so
// after a crash it starts again. The caller holds the lock of the settings.
func (f *Folder) migrate(settings warehouse.Settings) error {
	release, err := f.keepWritersOut()
	defer release()
	if err != nil {
		return err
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

// keepWritersOut takes the lock of each kind. A writer of the earlier release would add files that
// no list names.
func (f *Folder) keepWritersOut() (release func(), err error) {
	var held []*flock.Flock
	release = func() {
		for _, lock := range held {
			_ = lock.Close() // it ends with the process at the latest
		}
	}
	for _, kind := range []string{tables.Backfill, tables.Stream, tables.Reconcile, tables.Recount, tables.Settle, tables.Alerting} {
		lock := flock.New(f.path("locks", kind))
		held = append(held, lock)
		locked, err := lock.TryLock()
		if err != nil {
			return release, err
		}
		if !locked {
			return release, fmt.Errorf("%s must be migrated, but a %s of an earlier release is writing to it; stop that first", f.dir, kind)
		}
	}
	return release, nil
}

// relist writes a folder's list from what is there. Given a digest, it refuses files that have another.
func (f *Folder) relist(dir, digest string) error {
	return f.locked(f.lockOf(dir), func() error {
		if err := blob.MakeFolder(dir); err != nil {
			return err
		}
		found, err := f.describeFolder(dir)
		if err != nil {
			return err
		}
		if digest != "" && found.digest() != digest {
			return &warehouse.Fault{Path: dir, Problem: "it has lost more than its list", Repair: restoreAdvice}
		}
		if dir != f.path(liveFolder) {
			if err := writeSpares(dir, found.Files); err != nil {
				return err
			}
		}
		return found.write(dir)
	})
}

func (f *Folder) describeFolder(dir string) (*list, error) {
	if dir == f.path(commitsFolder) {
		found := &list{Folder: commitsFolder}
		return found, f.addCommits(found)
	}
	found, err := lookInto(dir)
	if err != nil {
		return nil, err
	}
	for i, e := range found.Files {
		if e.RetiredAt != 0 {
			continue
		}
		if found.Files[i], err = describeUnlisted(dir, e); err != nil {
			return nil, err
		}
	}
	lost, err := lostFiles(dir, found.Files)
	found.Files = append(found.Files, lost...)
	return found, err
}

// listWithoutChecksums stands in for the list of a folder of format 1. A commit's files never
// change, so it looks for lost ones again only if others come or go.
func (f *Folder) listWithoutChecksums(dir string) (*list, error) {
	found, err := lookInto(dir)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprint(dir, found.Files)
	known, ok := f.lost.Load(key)
	lost, _ := known.([]entry)
	if !ok {
		if lost, err = lostFiles(dir, found.Files); err != nil {
			return nil, err
		}
		if found.Folder != liveFolder {
			f.lost.Store(key, lost)
		}
	}
	found.Files = append(found.Files, lost...)
	return found, nil
}

// lookInto makes a list, without checksums, of a folder that has none. Progress and claims vouch for
// what a stream has added before them, so it looks at those first.
func lookInto(dir string) (*list, error) {
	names, err := foldersIn(dir)
	if err != nil {
		return nil, err
	}
	vouching := []string{tables.Claims.Name, tables.ProgressLog.Name}
	slices.SortStableFunc(names, func(a, b string) int { return slices.Index(vouching, b) - slices.Index(vouching, a) })
	found := &list{Folder: filepath.Base(dir)}
	for _, table := range names {
		files, err := lookIntoTable(filepath.Join(dir, table))
		if err != nil {
			return nil, err
		}
		found.Files = append(found.Files, files...)
	}
	return found, nil
}

func lookIntoTable(dir string) ([]entry, error) {
	present, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var names []string
	mergedInto := map[string]string{}
	for _, file := range present {
		// A spare shows that its file should be there.
		name := strings.TrimSuffix(file.Name(), spareExtension)
		if strings.HasSuffix(name, rowfile.Extension) {
			names = append(names, name)
		}
		merged, isNote := strings.CutSuffix(name, replacesExtension)
		if !isNote || !slices.Contains(names, merged) { // which sorts before its note
			continue
		}
		parts, _ := os.ReadFile(filepath.Join(dir, name)) // without it rows repeat, and count once
		for part := range strings.FieldsSeq(string(parts)) {
			mergedInto[part] = merged
		}
	}
	var files []entry
	for _, name := range slices.Compact(names) {
		e := entry{Table: filepath.Base(dir), Name: name, MergedInto: mergedInto[name]}
		if e.MergedInto != "" {
			e.RetiredAt = 1
		}
		files = append(files, e)
	}
	return files, nil
}

// describeUnlisted reads all of a file first, so that no checksum vouches for one that is damaged.
func describeUnlisted(dir string, e entry) (entry, error) {
	err := readAllPages(e.pathIn(dir))
	if err == nil {
		return describeFile(e.pathIn(dir))
	}
	if errors.As(err, new(*fs.PathError)) && !errors.Is(err, fs.ErrNotExist) { // such as a lack of rights
		return e, err
	}
	e.Checksum = unreadable
	return e, nil
}

// withoutPanic reads a file that no checksum vouches for. The library trusts some lengths in it.
func withoutPanic(read func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the file is damaged: %v", cause)
		}
	}()
	return read()
}

// readAllPages has the library check each page against its CRC.
func readAllPages(path string) error {
	readColumns := func(file *parquet.File) error {
		for _, group := range file.RowGroups() {
			for _, chunk := range group.ColumnChunks() {
				if err := readPages(chunk.Pages()); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return withoutPanic(func() error { return openParquet(path, readColumns) })
}

func readPages(pages parquet.Pages) error {
	defer pages.Close()
	for {
		page, err := pages.ReadPage()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		parquet.Release(page)
	}
}
