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

// note keeps a fault, and returns any other error.
func (c *contents) note(err error) error {
	fault, ok := errors.AsType[*warehouse.Fault](err)
	if !ok {
		return err
	}
	c.faults = append(c.faults, fault)
	return nil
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
func (f *Folder) contents(format int) (*contents, error) {
	found, err := f.survey(format)
	if err != nil {
		return nil, err
	}
	if len(found.faults) > 0 {
		return nil, found.faults[0]
	}
	return found, nil
}

// survey reads all lists. If a commit appears while it reads that of the live files it starts again,
// because each may build on the other.
func (f *Folder) survey(format int) (*contents, error) {
	for {
		found := &contents{current: map[string][]stored{}}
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
			continue
		}
		found.faults = lost
		for _, name := range commits {
			dir := f.path(commitsFolder, name)
			files, err := f.listOf(dir, format)
			if err == nil {
				found.add(dir, files)
			} else if err := found.note(err); err != nil {
				return nil, err
			}
		}
		if liveErr != nil {
			return found, found.note(liveErr)
		}
		found.add(f.path(liveFolder), live)
		return found, nil
	}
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

// commits returns the names of those that are there, and a fault for each that should be. A commit
// is listed just after it appears, so one that is not listed yet counts too.
func (f *Folder) commits(format int) (names []string, lost []*warehouse.Fault, err error) {
	dir := f.path(commitsFolder)
	listed := new(list)
	if format != formatWithoutLists {
		listed, err = readList(dir)
	}
	if fault, ok := errors.AsType[*warehouse.Fault](err); ok {
		listed, lost = new(list), append(lost, fault)
	} else if err != nil {
		return nil, nil, err
	}
	names, err = foldersIn(dir)
	known := slices.Clone(names)
	for _, name := range slices.Sorted(maps.Keys(listed.Commits)) {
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

// listCommits adds those that are there to their list.
func (f *Folder) listCommits() error {
	return f.update(f.path(commitsFolder), f.addCommits)
}

func (f *Folder) addCommits(l *list) error {
	names, err := foldersIn(f.path(commitsFolder))
	if err != nil {
		return err
	}
	l.Commits = cloned(l.Commits)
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
