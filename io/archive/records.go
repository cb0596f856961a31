package archive

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"tallyline/io/archive/manifest"
	"tallyline/io/blob"
)

// The names of the records that the manifest has beside its entries. All but the head are empty files.
const (
	idPrefix       = "tallyline-id."
	prunedFormat   = "pruned.%d"
	acceptedFormat = "accepted.%d-%d"
	headName       = "head"
)

// records are what the manifest says of the archive as a whole.
type records struct {
	days     []string // that have entries, in order
	pruned   int64    // the last segment that went with a whole day folder, oldest first
	accepted []span   // the segments that a user has given up
}

func (a *Archive) manifestPath(name string) string { return blob.Join(a.Dir, manifest.Folder, name) }

func (a *Archive) readRecords() (r records, err error) {
	names, err := blob.Names(a.manifestPath(""), "")
	for _, name := range names {
		var s span
		if isDay(name) {
			r.days = append(r.days, name)
		}
		if _, err := fmt.Sscanf(name, prunedFormat, &s.last); err == nil {
			r.pruned = max(r.pruned, s.last)
		}
		if _, err := fmt.Sscanf(name, acceptedFormat, &s.first, &s.last); err == nil {
			r.accepted = append(r.accepted, s)
		}
	}
	return r, err
}

func (a *Archive) addRecord(name string) error {
	if blob.Exists(a.manifestPath(name)) {
		return nil
	}
	return blob.Ignore(fs.ErrExist, a.store.Create(a.manifestPath(name), blob.Bytes()))
}

// lastListed returns the last segment that the manifest knows to have been sealed.
func (a *Archive) lastListed(r records) (int64, error) {
	for _, day := range slices.Backward(r.days) {
		entries, err := manifest.List(blob.Join(a.Dir, day))
		if err != nil {
			return 0, err
		}
		if len(entries) > 0 {
			return entries[len(entries)-1].Last, nil
		}
	}
	return 0, nil
}

// recordedID returns the id in the manifest of the archive in dir, if it has one that can be read.
func recordedID(dir string) string {
	names, _ := blob.Names(blob.Join(dir, manifest.Folder), idPrefix)
	if len(names) == 0 {
		return ""
	}
	return strings.TrimPrefix(names[0], idPrefix)
}

// noteHead records that a segment is durable, so that the loss of the journal's end shows too.
// The note is only a lower bound, so it may fail, lag or be overwritten by a slower writer.
func (a *Archive) noteHead(number int64) {
	if blob.IsRemote(a.Dir) { // Cloud Storage lets one object change once a second
		if last := a.headNotedAt.Load(); last != nil && time.Since(*last) < 1500*time.Millisecond {
			return
		}
		a.headNotedAt.Store(new(time.Now()))
	}
	_ = a.store.Put(a.manifestPath(headName), strconv.AppendInt(nil, number, 10))
}

// notedHead returns a segment that the archive has had, or zero.
func (a *Archive) notedHead() int64 {
	text, _ := blob.ReadFile(a.manifestPath(headName))
	number, _ := strconv.ParseInt(string(text), 10, 40)
	return number
}
