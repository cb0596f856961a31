package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"

	"tallyline/io/blob"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
)

const listFile = "list.json"

// list says what its folder holds. Only listed files are read.
type list struct {
	// Folder is the name of that folder, so that a copy of a commit does not pass for another.
	Folder string `json:"folder"`
	// Commits has the digest of each, by name.
	Commits map[string]string `json:"commits,omitempty"`
	Files   []entry           `json:"files,omitempty"`

	// outdated says that files have been restored since the stored list was written.
	outdated bool
}

// digest hashes the entries of a commit, but for those that may expire or be given up.
func (l *list) digest() string {
	var files []string
	for _, e := range l.Files {
		if !expires(e.Table) && !isUnbilled(e.Table) {
			files = append(files, e.Table+" "+e.Name+" "+e.Checksum)
		}
	}
	slices.Sort(files)
	return checksumOf([]byte(strings.Join(files, "\n")))
}

// entry is a file of rows, as it was written.
type entry struct {
	Table string `json:"table"`
	Name  string `json:"name"`
	Size  int64  `json:"size"`
	// Checksum is empty in a warehouse of format 1, and unreadable for a file that was never whole.
	Checksum string `json:"xxh3"`
	// Evidence says what shows that a file is lost, in an entry that stands for one of unknown name.
	Evidence string `json:"evidence,omitempty"`
	// Columns is fewer than its table has if an earlier release wrote the file.
	Columns int `json:"columns"`
	// FirstDay and LastDay bound its rows' days. They are zero if a row has none.
	FirstDay calendar.Day `json:"first_day,omitempty"`
	LastDay  calendar.Day `json:"last_day,omitempty"`
	// ExpiresOn is the day from which the views hide all of its rows, if there is one.
	ExpiresOn calendar.Day `json:"expires_on,omitempty"`
	// RetiredAt is when the file ceased to count, in Unix seconds. It is deleted some time after.
	RetiredAt int64 `json:"retired_at,omitempty"`
	// MergedInto is the file that has a retired file's rows.
	MergedInto string `json:"merged_into,omitempty"`
}

func (e *entry) pathIn(dir string) string { return filepath.Join(dir, e.Table, e.Name) }

func (e *entry) isSameFile(other entry) bool { return e.Table == other.Table && e.Name == other.Name }

// names reports whether the list has a file, even one that is retired.
func (l *list) names(file entry) bool { return slices.ContainsFunc(l.Files, file.isSameFile) }

// touches reports whether the file may have rows of some days.
func (e *entry) touches(first, last calendar.Day) bool {
	return e.FirstDay == 0 || e.FirstDay <= last && first <= e.LastDay
}

// sealedList is how a list is stored.
type sealedList struct {
	Checksum string          `json:"xxh3"`
	List     json.RawMessage `json:"list"`
}

func checksumOf(content []byte) string { return fmt.Sprintf("%016x", xxh3.Hash(content)) }

const relistAdvice = "restore it from a copy, or run `tallyline verify --accept-loss` to list what is there now"

func listFault(dir, problem string) *warehouse.Fault {
	return &warehouse.Fault{Path: filepath.Join(dir, listFile), Problem: problem, Repair: relistAdvice}
}

func readListText(dir string) ([]byte, error) {
	text, err := os.ReadFile(filepath.Join(dir, listFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, listFault(dir, problemMissing)
	}
	return text, err
}

func parseList(dir string, text []byte) (*list, error) {
	var sealed sealedList
	if json.Unmarshal(text, &sealed) != nil || sealed.Checksum != checksumOf(sealed.List) {
		return nil, listFault(dir, problemChanged)
	}
	found := &list{Commits: map[string]string{}}
	if err := json.Unmarshal(sealed.List, found); err != nil {
		return nil, fmt.Errorf("reading the list of %s: %w", dir, err)
	}
	if found.Folder != filepath.Base(dir) {
		return nil, &warehouse.Fault{
			Path: dir, Problem: "it was written as " + found.Folder,
			Repair: "give it that name again or, if it is a copy, move it out of the warehouse",
		}
	}
	return found, nil
}

func readList(dir string) (*list, error) {
	text, err := readListText(dir)
	if err != nil {
		return nil, err
	}
	return parseList(dir, text)
}

func (l *list) write(dir string) error {
	content, err := json.Marshal(l)
	if err != nil {
		return err
	}
	text, err := json.Marshal(sealedList{Checksum: checksumOf(content), List: content})
	if err != nil {
		return err
	}
	path := filepath.Join(dir, listFile)
	if err := replaceFile(path, text); err != nil || l.Folder != commitsFolder {
		return err
	}
	return replaceFile(path+spareExtension, text)
}

// replaceFile writes a file durably, and all at once. The caller keeps other writers of it away.
func replaceFile(path string, content []byte) error {
	dir := filepath.Dir(path)
	draft, err := os.Create(filepath.Join(dir, ".draft-"+filepath.Base(path)))
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	return blob.Sync(dir)
}

// locked calls do while it holds one of the locks that writers of all kinds share.
func (f *Folder) locked(name string, do func() error) error {
	lock := flock.New(f.path(locksFolder, name))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

// lockOf names the lock of a folder's list. Streams have their own, so no publish holds them up.
func (f *Folder) lockOf(dir string) string {
	if dir == f.path(liveFolder) {
		return liveFolder
	}
	return commitsFolder
}

// update changes a folder's list.
func (f *Folder) update(dir string, change func(*list) error) error {
	return f.locked(f.lockOf(dir), func() error {
		current, err := readList(dir)
		if err != nil {
			return err
		}
		if err := change(current); err != nil {
			return err
		}
		return current.write(dir)
	})
}

// counts reports whether the list has a file that is not retired.
func (l *list) counts(file entry) bool {
	return slices.ContainsFunc(l.Files, func(e entry) bool { return e.isSameFile(file) && e.RetiredAt == 0 })
}

// retire ends the use of some files, whose rows are in another file or count no more.
func (l *list) retire(files []stored, mergedInto string) {
	for i := range l.Files {
		e := &l.Files[i]
		if slices.ContainsFunc(files, func(file stored) bool { return e.isSameFile(file.entry) }) {
			e.RetiredAt = time.Now().Unix()
			e.MergedInto = mergedInto
		}
	}
}

// sweep deletes a folder's files that are retired and due. They stay listed until they have gone,
// so that a crash leaves none behind.
func (f *Folder) sweep(dir string, due func(entry) bool) error {
	goes := func(e entry) bool { return e.RetiredAt != 0 && due(e) }
	return f.update(dir, func(l *list) error {
		for _, e := range l.Files {
			if !goes(e) {
				continue
			}
			if err := blob.At(dir).Remove(e.pathIn(dir)); err != nil {
				return err
			}
		}
		l.Files = slices.DeleteFunc(l.Files, goes)
		return nil
	})
}
