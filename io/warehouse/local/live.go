package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tallyline/io/blob"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// A stream adds a file or two each second. Files of like size are merged, eight at a time, so there
// are few whatever the stream's age, and each row is rewritten only a few times.
const (
	filesPerMerge = 8
	smallestTier  = 32 << 10
	largestMerged = 24 << 20
	// Beside a merged file stands the list of those that it replaces. Running queries may still read
	// them, so they stay for a while.
	replacesExtension = ".replaces"
	grace             = 5 * time.Minute
)

// Append implements warehouse.Warehouse.
func (f *Folder) Append(_ context.Context, write func(dir string) ([]tally.Output, error)) error {
	files, err := write(f.path("staging", tables.Stream))
	for i := 0; i < len(files) && err == nil; i++ {
		err = f.addLive(files[i].Table, files[i].Path)
	}
	return err
}

func (f *Folder) addLive(table, path string) error {
	dir := f.path("live", table)
	if err := errors.Join(blob.MakeFolder(dir), os.Rename(path, filepath.Join(dir, filepath.Base(path)))); err != nil {
		return err
	}
	return blob.Sync(dir)
}

type liveFiles struct {
	current  []blob.Entry
	replaced map[string][]string // by the path of the list that names them
}

func (f *Folder) listLive(table string) (live liveFiles, err error) {
	dir := f.path("live", table)
	entries, err := blob.At(dir).List(dir)
	present, superseded := map[string]bool{}, map[string]bool{}
	for _, entry := range entries {
		present[entry.Path] = true
	}
	live.replaced = map[string][]string{}
	for _, entry := range entries {
		merged, isList := strings.CutSuffix(entry.Path, replacesExtension)
		if !isList {
			continue
		}
		names, readErr := os.ReadFile(entry.Path)
		if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
			return live, readErr
		}
		// A list counts once its file is there. One that has just gone has taken its files with it.
		if live.replaced[entry.Path] = nil; readErr != nil {
			return f.listLive(table)
		} else if present[merged] {
			for name := range strings.FieldsSeq(string(names)) {
				path := filepath.Join(dir, name)
				live.replaced[entry.Path], superseded[path] = append(live.replaced[entry.Path], path), true
			}
		}
	}
	live.current = slices.DeleteFunc(entries, func(entry blob.Entry) bool {
		return superseded[entry.Path] || !strings.HasSuffix(entry.Path, rowfile.Extension)
	})
	return live, err
}

func (w *writer) Compact(ctx context.Context) error {
	for _, table := range tables.All() {
		live, err := w.folder.listLive(table.Name)
		if err == nil {
			err = removeReplaced(live.replaced, time.Now().Add(-grace))
		}
		tiers := map[int][]string{}
		for _, file := range live.current {
			if tier := (bits.Len64(uint64(file.Size/smallestTier)) + 2) / 3; file.Size < largestMerged {
				tiers[tier] = append(tiers[tier], file.Path)
			}
		}
		for _, paths := range tiers {
			if len(paths) >= filesPerMerge && err == nil {
				err = w.replace(ctx, table, paths)
			}
		}
		if err != nil {
			return fmt.Errorf("compacting %s: %w", table.Name, err)
		}
	}
	return nil
}

func (w *writer) replace(ctx context.Context, table tables.Description, paths []string) error {
	name := strings.ToLower(rand.Text()[:16]) + rowfile.Extension
	merged := filepath.Join(w.staging, name)
	if err := merge(ctx, table, paths, merged); err != nil {
		return err
	}
	var names string
	for _, path := range paths {
		names += filepath.Base(path) + "\n"
	}
	list := w.folder.path("live", table.Name, name+replacesExtension)
	if err := errors.Join(blob.Sync(merged), blob.At(list).Create(list, blob.Bytes([]byte(names)))); err != nil {
		return err
	}
	return w.folder.addLive(table.Name, merged)
}

// removeReplaced deletes the files that were replaced before a time. A list goes after its files, and
// before the file that it stands beside.
func removeReplaced(replaced map[string][]string, before time.Time) error {
	for list, paths := range replaced {
		info, err := os.Stat(list)
		waits := slices.ContainsFunc(paths, func(path string) bool { return blob.Exists(path + replacesExtension) })
		if err != nil || info.ModTime().After(before) || waits {
			continue
		}
		for _, path := range append(paths, list) {
			if err := blob.At(path).Remove(path); err != nil {
				return err
			}
		}
	}
	return nil
}
