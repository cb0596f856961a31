package local

import (
	"context"
	"crypto/rand"
	"fmt"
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
	// Running queries may still read the files that a merged one replaces, so they stay for a while.
	grace = 5 * time.Minute
)

// Append implements warehouse.Warehouse.
func (f *Folder) Append(_ context.Context, write func(dir string) ([]tally.Output, error)) error {
	files, err := write(f.path(stagingFolder, tables.Stream))
	if err != nil || len(files) == 0 {
		return err
	}
	added := make([]entry, len(files))
	for i, file := range files {
		if added[i], err = f.moveToLive(file.Table, file.Path); err != nil {
			return err
		}
	}
	return f.update(f.path(liveFolder), func(l *list) error {
		for _, e := range added {
			if !l.counts(e) { // otherwise this is a repeat
				l.Files = append(l.Files, e)
			}
		}
		return nil
	})
}

// moveToLive returns the entry that makes the file count.
func (f *Folder) moveToLive(table, path string) (entry, error) {
	dir := f.path(liveFolder, table)
	moved := filepath.Join(dir, filepath.Base(path))
	if err := blob.MakeFolder(dir); err != nil {
		return entry{}, err
	}
	if err := os.Rename(path, moved); err != nil {
		return entry{}, err
	}
	if err := blob.Sync(dir); err != nil {
		return entry{}, err
	}
	return describeFile(moved)
}

func (w *writer) Compact(ctx context.Context) error {
	dir := w.folder.path(liveFolder)
	listed, err := readList(dir)
	if err != nil {
		return err
	}
	live := contentsOf(dir, listed)
	for _, table := range tables.All() {
		for _, files := range tiersOf(live.current[table.Name]) {
			if err := w.mergeWhole(ctx, table, files); err != nil {
				return fmt.Errorf("compacting %s: %w", table.Name, err)
			}
		}
	}
	due := func(e entry) bool { return time.Since(time.Unix(e.RetiredAt, 0)) > grace }
	if !slices.ContainsFunc(live.retired, func(file stored) bool { return due(file.entry) }) {
		return nil
	}
	return w.folder.sweep(dir, due)
}

// tiersOf groups files of like size.
func tiersOf(files []stored) map[int][]stored {
	tiers := map[int][]stored{}
	for _, file := range files {
		if file.Size < largestMerged {
			tier := (bits.Len64(uint64(file.Size/smallestTier)) + 2) / 3
			tiers[tier] = append(tiers[tier], file)
		}
	}
	return tiers
}

// mergeWhole replaces files with one, if there are enough. It leaves out a damaged file, since the
// checksum of the merged one would hide the damage.
func (w *writer) mergeWhole(ctx context.Context, table tables.Description, files []stored) error {
	if len(files) < filesPerMerge {
		return nil
	}
	parts, _, err := w.folder.check(files)
	if err != nil || len(parts) < filesPerMerge {
		return err
	}
	path := filepath.Join(w.staging, strings.ToLower(rand.Text()[:16])+rowfile.Extension)
	if err := merge(ctx, table, parts, path); err != nil {
		return err
	}
	if err := blob.Sync(path); err != nil {
		return err
	}
	merged, err := w.folder.moveToLive(table.Name, path)
	if err != nil {
		return err
	}
	return w.folder.update(w.folder.path(liveFolder), func(l *list) error {
		// A stream of the other kind may have merged some of them meanwhile.
		if slices.ContainsFunc(parts, func(part stored) bool { return !l.counts(part.entry) }) {
			merged.RetiredAt = time.Now().Unix()
		} else {
			l.retire(parts, merged.Name)
		}
		l.Files = append(l.Files, merged)
		return nil
	})
}
