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

	"github.com/parquet-go/parquet-go"

	"tallyline/io/blob"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/tables"
)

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
		found := &list{Folder: commitsFolder, Commits: map[string]string{}}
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
	return found, found.addLost(dir)
}

// listWithoutChecksums stands in for the list of a folder of format 1. A commit's files never
// change, so it looks for lost ones again only if others come or go.
func (f *Folder) listWithoutChecksums(dir string) (*list, error) {
	found, err := lookInto(dir)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprint(dir, found.Files)
	if known, ok := f.unlisted.Load(key); ok {
		return known.(*list), nil
	}
	if err := found.addLost(dir); err != nil {
		return nil, err
	}
	if found.Folder != liveFolder {
		f.unlisted.Store(key, found)
	}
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
		if !isNote || !slices.Contains(names, merged) { // a merged file sorts before its note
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
