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

// liveFiles are those of one table, by name.
type liveFiles struct {
	dir     string
	current []string
	// replaced has, for each file with a list beside it, those that it has replaced. A list counts
	// once its file is there.
	replaced map[string][]string
}

func (l *liveFiles) path(name string) string { return filepath.Join(l.dir, name) }

func (l *liveFiles) gone(name string) bool { return gone(l.path(name)) }

func gone(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// namesIn returns nothing for a folder that is not there.
func namesIn(dir string) ([]string, error) {
	folder, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdirnames(0)
}

func (f *Folder) listLive(table string) (liveFiles, error) {
	return relistLive(f.path("live", table), nil)
}

func relistLive(dir string, known map[string][]string) (liveFiles, error) {
	names, err := namesIn(dir)
	if err != nil {
		return liveFiles{}, err
	}
	return resolveLive(dir, names, known)
}

// resolveLive reads the lists among some names, except those that are known.
func resolveLive(dir string, names []string, known map[string][]string) (liveFiles, error) {
	live, isCurrent := liveFiles{dir: dir, replaced: map[string][]string{}}, make(map[string]bool, len(names))
	for _, name := range names {
		if strings.HasSuffix(name, rowfile.Extension) {
			isCurrent[name] = true
		}
	}
	for _, name := range names {
		merged, isList := strings.CutSuffix(name, replacesExtension)
		if !isList {
			continue
		}
		_, present := isCurrent[merged]
		if live.replaced[merged] = known[merged]; present && known[merged] == nil {
			list, err := os.ReadFile(live.path(name))
			if errors.Is(err, fs.ErrNotExist) { // it has just gone, and taken its files with it
				return relistLive(dir, known)
			} else if err != nil {
				return live, err
			}
			live.replaced[merged] = strings.Fields(string(list))
		}
		for _, part := range live.replaced[merged] {
			if _, present := isCurrent[part]; present {
				isCurrent[part] = false
			}
		}
	}
	live.current = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isCurrent[name] })
	slices.Sort(live.current)
	// A listing takes several calls, so it can have a replaced file and lack the list that went just after it.
	if slices.ContainsFunc(live.current, live.gone) {
		return relistLive(dir, known)
	}
	return live, nil
}

func (w *writer) Compact(ctx context.Context) error {
	for _, table := range tables.All() {
		live, err := w.folder.listLive(table.Name)
		if err == nil {
			err = live.removeReplaced(time.Now().Add(-grace))
		}
		tiers := map[int][]string{}
		for _, name := range live.current {
			if file, err := os.Stat(live.path(name)); err == nil && file.Size() < largestMerged {
				tier := (bits.Len64(uint64(file.Size()/smallestTier)) + 2) / 3
				tiers[tier] = append(tiers[tier], live.path(name))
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
func (l *liveFiles) removeReplaced(before time.Time) error {
	for merged, names := range l.replaced {
		list := merged + replacesExtension
		info, err := os.Stat(l.path(list))
		waits := slices.ContainsFunc(names, func(name string) bool { return blob.Exists(l.path(name + replacesExtension)) })
		if err != nil || info.ModTime().After(before) || waits {
			continue
		}
		for _, name := range append(names, list) {
			if err := blob.At(l.dir).Remove(l.path(name)); err != nil {
				return err
			}
		}
	}
	return nil
}
