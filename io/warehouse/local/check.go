package local

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
)

// describeFile makes the entry of a file in its table's folder.
func describeFile(path string) (e entry, err error) {
	e = entry{Table: filepath.Base(filepath.Dir(path)), Name: filepath.Base(path)}
	if e.Size, e.Checksum, err = hashFile(path); err != nil {
		return e, err
	}
	err = openParquet(path, func(file *parquet.File) error {
		e.Columns = len(file.Schema().Fields())
		e.FirstDay, e.LastDay = daysOf(file, "day")
		if e.FirstDay == 0 {
			e.FirstDay, e.LastDay = daysOf(file, "of_day")
		}
		_, e.ExpiresOn = daysOf(file, "expires_on")
		return nil
	})
	return e, err
}

// daysOf returns the bounds of a column of dates, or zeros unless each row has one.
func daysOf(file *parquet.File, column string) (first, last calendar.Day) {
	var days []calendar.Day
	for _, group := range file.RowGroups() {
		low, high, known := rowfile.Bounds(group, column)
		if !known || low.Int32() <= 0 {
			return 0, 0
		}
		days = append(days, calendar.Day(low.Int32()), calendar.Day(high.Int32()))
	}
	if len(days) == 0 {
		return 0, 0
	}
	return slices.Min(days), slices.Max(days)
}

var hashBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

func hashFile(path string) (size int64, checksum string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, "", err
	}
	defer file.Close()
	buffer := hashBuffers.Get().(*[128 << 10]byte)
	defer hashBuffers.Put(buffer)
	hash := xxh3.New()
	onlyReader := struct{ io.Reader }{file} // a file's WriteTo would make its own buffer
	size, err = io.CopyBuffer(hash, onlyReader, buffer[:])
	return size, fmt.Sprintf("%016x", hash.Sum64()), err
}

const (
	problemMissing = "it is missing"
	problemChanged = "its content has changed"
	// unreadable is the checksum of a file that was damaged before it was first listed.
	unreadable = "unreadable"
)

// checker compares files with their entries. It hashes an unchanged file once in a while at most,
// so that a server need not for each request. It is safe for concurrent use.
type checker struct {
	mutex sync.Mutex
	since time.Time
	// whole has the time of last change of each file that was found whole.
	whole map[string]time.Time
}

const (
	trustedFor = time.Hour
	// clockStep is the longest that a disk's clock may give two changes the same time.
	clockStep = 3 * time.Second
)

func (c *checker) knows(path string, modified time.Time) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if time.Since(c.since) > trustedFor {
		c.since = time.Now()
		c.whole = map[string]time.Time{}
	}
	return c.whole[path].Equal(modified)
}

func (c *checker) remember(path string, modified time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.whole[path] = modified
}

// problemOf says how the file at a path differs from an entry. It is empty for one that is whole.
func (c *checker) problemOf(path string, e entry) (string, error) {
	if e.Evidence != "" {
		return "a file is missing from it, since " + e.Evidence, nil
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return problemMissing, nil
	case err != nil:
		return "", err
	case e.Checksum == unreadable:
		return "it was damaged before it was listed", nil
	case e.Checksum != "" && info.Size() != e.Size:
		return fmt.Sprintf("it has %d bytes, but was written with %d", info.Size(), e.Size), nil
	case c.knows(path, info.ModTime()):
		return "", nil
	}
	atRest := time.Since(info.ModTime()) > clockStep
	problem, err := problemOfContent(path, e.Checksum)
	if errors.Is(err, fs.ErrNotExist) {
		return problemMissing, nil
	}
	if err == nil && problem == "" && atRest {
		c.remember(path, info.ModTime())
	}
	return problem, err
}

// problemOfContent reads a file whole. Without a checksum it goes by the CRCs of the file's pages.
func problemOfContent(path, checksum string) (string, error) {
	if checksum == "" {
		err := readAllPages(path)
		if err != nil && !errors.As(err, new(*fs.PathError)) {
			return "it cannot be read", nil
		}
		return "", err
	}
	_, found, err := hashFile(path)
	if err == nil && found != checksum {
		return problemChanged, nil
	}
	return "", err
}

// damagedFile is a file that is not as it was written.
type damagedFile struct {
	stored
	problem string
}

// check sorts files into those that are whole and those that are not. Detail that has expired and
// been deleted since it was listed is in neither.
func (f *Folder) check(files []stored) (whole []stored, damaged []damagedFile, err error) {
	problems := make([]string, len(files))
	var checks errgroup.Group
	checks.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		checks.Go(func() (err error) {
			problems[i], err = f.checker.problemOf(file.path(), file.entry)
			return err
		})
	}
	if err := checks.Wait(); err != nil {
		return nil, nil, err
	}
	for i, file := range files {
		switch {
		case problems[i] == "":
			whole = append(whole, file)
		case problems[i] != problemMissing || isStillListed(file):
			damaged = append(damaged, damagedFile{file, problems[i]})
		case !expires(file.Table) || file.ExpiresOn > calendar.DayOf(time.Now().UTC()):
			return nil, nil, fmt.Errorf("%s has been merged into another file since this read began; try again",
				file.path())
		}
	}
	return whole, damaged, nil
}

// isStillListed tells a lost file from one that a writer has deleted.
func isStillListed(file stored) bool {
	if file.Checksum == "" { // there is no list to ask
		return !expires(file.Table)
	}
	now, err := readList(file.dir)
	return err != nil || now.counts(file.entry)
}
