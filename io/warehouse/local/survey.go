package local

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tallyline/io/warehouse"
)

// stored is a listed file, and where it is.
type stored struct {
	entry
	dir string // that of its list
	run string // empty for a live stream's
}

func (s *stored) path() string { return s.pathIn(s.dir) }

// contents is all that a warehouse's lists name at one moment.
type contents struct {
	// current has the files that count, by table.
	current map[string][]stored
	retired []stored
	// faults are lists and commits that are lost or damaged. With any, the rest is not whole.
	faults []*warehouse.Fault
	// outdated is the folders whose stored lists do not know of a restored file yet.
	outdated []string
}

// contentsOf returns what one folder's list names.
func contentsOf(dir string, l *list) *contents {
	c := &contents{current: map[string][]stored{}}
	c.add(dir, l)
	return c
}

// all returns the files that count, in the order of their tables.
func (c *contents) all() []stored { return c.of(slices.Sorted(maps.Keys(c.current))...) }

// of returns the files of some tables that count.
func (c *contents) of(tables ...string) (files []stored) {
	for _, table := range tables {
		files = append(files, c.current[table]...)
	}
	return files
}

func (c *contents) add(dir string, l *list) {
	if l.outdated {
		c.outdated = append(c.outdated, dir)
	}
	for _, e := range l.Files {
		file := stored{entry: e, dir: dir, run: runOf(l.Folder)}
		if e.RetiredAt == 0 {
			c.current[e.Table] = append(c.current[e.Table], file)
		} else {
			c.retired = append(c.retired, file)
		}
	}
}

// addOrNote takes the result of reading a folder's list. It keeps a fault, and returns any other error.
func (c *contents) addOrNote(dir string, l *list, err error) error {
	if fault, ok := errors.AsType[*warehouse.Fault](err); ok {
		c.faults = append(c.faults, fault)
		return nil
	}
	if err == nil {
		c.add(dir, l)
	}
	return err
}

// runOf returns the run of a commit's folder.
func runOf(folder string) string {
	if folder == liveFolder {
		return ""
	}
	run, _, _ := strings.Cut(folder, ".")
	return run
}

// contents fails if a list or a commit is lost, since that may have had rows of any table.
func (f *Folder) contents() (*contents, error) {
	settings, err := f.readSettings()
	if err != nil {
		return nil, err
	}
	found, err := f.survey(settings.Format)
	if err != nil {
		return nil, err
	}
	if len(found.faults) > 0 {
		return nil, found.faults[0]
	}
	return found, nil
}

// currentContents returns nil, and no error, until something has been published.
func (f *Folder) currentContents() (*contents, error) {
	found, err := f.contents()
	if isAbsent(err) {
		return nil, nil
	}
	return found, err
}

// survey reads all lists. Commits and live files may each build on the other, so if a commit appears
// while it reads the list of live files, it starts again.
func (f *Folder) survey(format int) (*contents, error) {
	commits, lost, err := f.commits(format)
	if err != nil {
		return nil, err
	}
	live, liveErr := f.listOf(f.path(liveFolder), format)
	after, err := foldersIn(f.path(commitsFolder))
	if err != nil {
		return nil, err
	}
	if len(after) != len(commits) {
		return f.survey(format)
	}
	found := &contents{current: map[string][]stored{}, faults: lost}
	for _, name := range commits {
		dir := f.path(commitsFolder, name)
		listed, err := f.listOf(dir, format)
		if err := found.addOrNote(dir, listed, err); err != nil {
			return nil, err
		}
	}
	return found, found.addOrNote(f.path(liveFolder), live, liveErr)
}

func (f *Folder) listOf(dir string, format int) (*list, error) {
	if format == formatWithoutLists {
		return f.listWithoutChecksums(dir)
	}
	listed, err := readList(dir)
	if err != nil {
		return nil, err
	}
	return withRestored(dir, listed)
}

// commits returns the names of the commits that are there, and a fault for each that is lost. A commit
// is listed just after it appears, so one that is not listed yet counts too.
func (f *Folder) commits(format int) (names []string, lost []*warehouse.Fault, err error) {
	dir := f.path(commitsFolder)
	listed := map[string]string{}
	if format != formatWithoutLists {
		original, err := readList(dir)
		if fault, ok := errors.AsType[*warehouse.Fault](err); ok {
			lost = append(lost, fault)
		} else if err != nil {
			return nil, nil, err
		} else {
			listed = original.Commits
		}
		if spare, err := f.readSpareOfCommits(); err == nil { // the list itself may be an older copy
			maps.Copy(listed, spare.Commits)
		}
	}
	names, err = foldersIn(dir)
	known := slices.Clone(names)
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		if _, found := slices.BinarySearch(names, name); !found {
			known = append(known, name)
			lost = append(lost, missingCommit(dir, name))
		}
	}
	return names, append(lost, missingRevisions(dir, known)...), err
}

func missingCommit(dir, name string) *warehouse.Fault {
	return &warehouse.Fault{Path: filepath.Join(dir, name), Problem: "this commit is missing", Repair: restoreAdvice}
}

// addCommits adds the commits that are there to their list.
func (f *Folder) addCommits(l *list) error {
	names, err := foldersIn(f.path(commitsFolder))
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, listed := l.Commits[name]; listed {
			continue
		}
		commit, err := readList(f.path(commitsFolder, name))
		if err != nil {
			return err
		}
		l.Commits[name] = commit.digest()
	}
	return nil
}

// foldersIn returns names in order, and none for a folder that is not there.
func foldersIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
