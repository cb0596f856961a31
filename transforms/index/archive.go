package index

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"time"

	"tallyline/io/archive"
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
)

// An archive's index file is a line with a checksum and the entry as JSON, and then the packed
// identities. It depends on how the config reads records, and is rebuilt if it is missing or damaged.

// Of returns a file's entry. If the file is in an archive, the entry is kept there.
func Of(c *config.Config, now time.Time, a *archive.Archive, file files.File) (*Entry, error) {
	if a == nil {
		return build(c, now, file)
	}
	rebuild := func() (*Entry, error) { return buildAndStore(c, now, a, file) }
	e := load(a.IndexPath(c.Reading(), file.Path))
	if e == nil || e.Size != file.Size {
		return rebuild()
	}
	e.rebuild = rebuild
	return e, nil
}

// OfSealed is Of for the path of one of an archive's files.
func OfSealed(c *config.Config, a *archive.Archive, path string) (*Entry, error) {
	file, err := blob.At(path).Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Of(c, time.Now(), a, files.File{Path: path, Size: file.Size()})
}

// OfPruned returns the entry that a deleted file has left in an archive, or nil.
func OfPruned(c *config.Config, a *archive.Archive, path string) *Entry {
	e := load(a.IndexPath(c.Reading(), path))
	if e == nil || !e.intact() {
		return nil
	}
	return e
}

// PrunedBefore returns a time before which all events of an archive's pruned files occurred. It is
// zero if none are pruned.
func PrunedBefore(c *config.Config, a *archive.Archive) (int64, error) {
	last, err := a.LastPrunedDay()
	if last == nil || err != nil {
		return 0, err
	}
	// An event may occur up to a day after it arrives. Only the index can show that none did.
	end := last.End.UnixNano()
	dayLater := end + int64(24*time.Hour)
	if len(last.Files) == 0 {
		return dayLater, nil
	}
	for _, path := range last.Files {
		e := load(a.IndexPath(c.Reading(), path))
		if e == nil {
			return dayLater, nil
		}
		for _, g := range e.Groups {
			end = max(end, c.Calendar().Span(g.Day).To)
		}
	}
	return end, nil
}

func buildAndStore(c *config.Config, now time.Time, a *archive.Archive, file files.File) (*Entry, error) {
	e, err := build(c, now, file)
	if err != nil {
		return nil, err
	}
	if segments, err := a.Segments(file.Path); err == nil { // a file of corrections has none
		last := segments[len(segments)-1]
		firstMark := cmp.Or(last.Since, last.Mark)
		e.Completes = calendar.Span{From: max(segments[0].From, firstMark), To: last.Mark}
		e.Newest = last.Newest
	}
	e.Checksum = crc32.ChecksumIEEE(e.packed)
	text, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	head := headLine(text)
	path := a.IndexPath(c.Reading(), file.Path)
	err = blob.At(path).Put(path, slices.Concat(head, e.packed))
	if err == nil { // the entry of a read-only archive stays in memory
		e.packed, e.path, e.start = nil, path, int64(len(head))
	}
	return e, nil
}

func headLine(text []byte) []byte {
	return fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE(text), text)
}

// load reads the head of an index file. It returns nil if that is missing or damaged.
func load(path string) *Entry {
	file, err := blob.At(path).Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	head, err := bufio.NewReader(file).ReadBytes('\n')
	_, text, _ := bytes.Cut(bytes.TrimSuffix(head, []byte("\n")), []byte(" "))
	if err != nil || !bytes.Equal(head, headLine(text)) {
		return nil
	}
	e := &Entry{path: path, start: int64(len(head))}
	if err := json.Unmarshal(text, e); err != nil {
		return nil
	}
	size := e.layOut()
	if e.start+size != file.Size() {
		return nil
	}
	return e
}

// repair rebuilds the stored identities if they have changed or gone. Most runs need those of only
// some files, so load does not check them.
func (e *Entry) repair() error {
	if e.rebuild == nil || e.intact() {
		e.rebuild = nil
		return nil
	}
	rebuilt, err := e.rebuild()
	if err != nil {
		return err
	}
	e.packed, e.path, e.start, e.rebuild = rebuilt.packed, rebuilt.path, rebuilt.start, nil
	for _, g := range e.Groups { // in place, since a search holds them
		g.Count = 0
		for _, same := range rebuilt.Groups {
			if same.Day == g.Day && same.Corrections == g.Corrections {
				g.Count, g.offset = same.Count, same.offset
			}
		}
	}
	return nil
}

func (e *Entry) intact() bool {
	file, err := blob.At(e.path).Open(e.path)
	if err != nil {
		return false
	}
	defer file.Close()
	if _, err := io.CopyN(io.Discard, file, e.start); err != nil {
		return false
	}
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, file)
	return err == nil && sum.Sum32() == e.Checksum
}
