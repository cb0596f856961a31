package local

import (
	"bytes"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Follower knows a warehouse's files as writers add to them. It reads each commit's list once, and
// that of the live files only when it changes. It is safe for concurrent use.
type Follower struct {
	folder   *Folder
	settings warehouse.Settings
	days     calendar.Calendar
	tables   []tables.Description
	engine   engine

	mutex sync.Mutex
	last  *Snapshot
	// listed is the time of the last change to the folder of commits that has been taken in. It is not
	// set to a time so recent that another change could get the same one.
	listed time.Time
}

// Follow returns a follower, which refuses a warehouse with other settings.
func (f *Folder) Follow(settings warehouse.Settings, days calendar.Calendar) *Follower {
	follower := &Follower{folder: f, settings: settings, days: days, tables: tables.All()}
	follower.last = &Snapshot{follower: follower}
	return follower
}

// Close ends the use of all snapshots.
func (f *Follower) Close() error { return f.engine.close() }

// LastCommit returns a time that changes when a run is published. It never waits.
func (f *Follower) LastCommit() time.Time {
	info, err := os.Stat(f.folder.path(commitsFolder))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// Now returns all that has been published.
func (f *Follower) Now() (*Snapshot, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	has, err := f.folder.readSettings()
	if err != nil {
		return nil, err
	}
	if err := has.Accept(f.settings); err != nil {
		return nil, err
	}
	next := *f.last
	next.Serial++
	changed := f.LastCommit()
	atRest := time.Since(changed) > clockStep
	if changed.IsZero() || !changed.Equal(f.listed) || has.Format != next.format {
		if err := f.addCommits(&next, has.Format); err != nil {
			return nil, err
		}
	}
	if err := f.addLive(&next); err != nil {
		return nil, err
	}
	f.last = &next
	if atRest {
		f.listed = changed
	}
	return f.last, nil
}

func (f *Follower) addCommits(s *Snapshot, format int) error {
	names, lost, err := f.folder.commits(format)
	if err != nil {
		return err
	}
	if len(lost) > 0 {
		return lost[0]
	}
	absentFrom := func(sorted []string) func(string) bool {
		return func(name string) bool {
			_, found := slices.BinarySearch(sorted, name)
			return !found
		}
	}
	migrated := s.format != 0 && s.format != format
	replaced := slices.ContainsFunc(s.commits, absentFrom(names)) // by another warehouse
	if migrated || replaced {
		*s = Snapshot{follower: f, Serial: s.Serial, Since: s.Serial}
	}
	s.format = format
	if len(names) == len(s.commits) {
		return nil
	}
	isNew := absentFrom(s.commits)
	s.commits = names
	s.committed = cloned(s.committed)
	s.final = cloned(s.final)
	for _, name := range names {
		if !isNew(name) {
			continue
		}
		if err := f.addCommit(s, f.folder.path(commitsFolder, name)); err != nil {
			return err
		}
	}
	return nil
}

func (f *Follower) addCommit(s *Snapshot, dir string) error {
	listed, err := f.folder.listOf(dir, s.format)
	if err != nil {
		return err
	}
	commit := contentsOf(dir, listed)
	for _, file := range commit.all() {
		// Earlier snapshots share this slice, but do not look past their own lengths.
		added := &File{stored: file, folder: f.folder, serial: s.Serial}
		s.committed[file.Table] = append(s.committed[file.Table], added)
	}
	claims, err := f.folder.requireWhole(commit.of(tables.Claims.Name))
	if err != nil {
		return err
	}
	for _, file := range claims {
		if err := rowfile.Each(file.path(), s.addClaims); err != nil {
			return err
		}
	}
	return nil
}

// cloned is maps.Clone, but never nil.
func cloned[K comparable, V any](m map[K]V) map[K]V {
	clone := make(map[K]V, len(m))
	maps.Copy(clone, m)
	return clone
}

// liveSet is a stream's files of one table, by name.
type liveSet struct {
	current []string
	present map[string]*File // those that have been merged too
	// replaced has the parts of each merged file, and mergedAt since when, in Unix seconds.
	replaced map[string][]string
	mergedAt map[string]int64
}

func (f *Follower) addLive(s *Snapshot) error {
	dir := f.folder.path(liveFolder)
	listed, err := f.changedLiveList(s, dir)
	if listed == nil {
		return err
	}
	live := map[string]liveSet{}
	for _, e := range listed.Files {
		set, known := live[e.Table]
		if !known {
			set = liveSet{present: map[string]*File{}, replaced: map[string][]string{}, mergedAt: map[string]int64{}}
		}
		file := s.live[e.Table].present[e.Name]
		if file == nil {
			file = &File{stored: stored{entry: e, dir: dir}, folder: f.folder, serial: s.Serial}
		}
		set.present[e.Name] = file
		if e.RetiredAt == 0 {
			set.current = append(set.current, e.Name)
		} else if e.MergedInto != "" {
			set.replaced[e.MergedInto] = append(set.replaced[e.MergedInto], e.Name)
			set.mergedAt[e.MergedInto] = e.RetiredAt
		}
		live[e.Table] = set
	}
	s.live = live
	return nil
}

// changedLiveList returns nil if the list is as the snapshot last had it.
func (f *Follower) changedLiveList(s *Snapshot, dir string) (*list, error) {
	if s.format == formatWithoutLists {
		return f.folder.listWithoutChecksums(dir)
	}
	text, err := readListText(dir)
	if err != nil || s.liveList != nil && bytes.Equal(text, s.liveList) {
		return nil, err
	}
	s.liveList = text
	return parseList(dir, text)
}
