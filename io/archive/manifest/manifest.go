// Package manifest records the size and checksum of each finished file of an archive.
//
// An entry is an empty file, so one listing reads a whole day's, and none can be half written. That of
// 2026-03-12/081530-000000000001.avro is
//
//	manifest/2026-03-12/081530-000000000001.avro,LAST,SIZE,CHECKSUM
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/zeebo/xxh3"

	"tallyline/io/blob"
)

// Folder holds an archive's manifest.
const Folder = "manifest"

// Entry describes a file that will not change.
type Entry struct {
	Path     string
	Last     int64 // the number of its last segment, or zero for a correction
	Size     int64
	Checksum string
}

// finished matches the names that sealing and tallyline correct give. Other files are the user's own.
var finished = regexp.MustCompile(
	`(^|/)(\d{4}-\d\d-\d\d/\d{6}-\d{12}\.avro|corrections/\d{4}-\d\d-\d\d-\d{6}-\w{8}\.jsonl)$`)

// Covers reports whether a file is of a kind that has an entry.
func Covers(file string) bool { return finished.MatchString(file) }

// folderOf returns where the entries of one of an archive's folders are.
func folderOf(dir string) string { return blob.Join(dir, "..", Folder, path.Base(dir)) }

func (e Entry) stored() string {
	name := fmt.Sprintf("%s,%d,%d,%s", path.Base(e.Path), e.Last, e.Size, e.Checksum)
	return blob.Join(folderOf(blob.Dir(e.Path)), name)
}

// Add records the entry, unless it is there.
func (e Entry) Add() error {
	return blob.Ignore(fs.ErrExist, blob.At(e.Path).Create(e.stored(), blob.Bytes()))
}

// Remove deletes the entry, and not its file.
func (e Entry) Remove() error { return blob.At(e.Path).Remove(e.stored()) }

// List returns the entries of one of an archive's folders, in order of name.
func List(dir string) ([]Entry, error) { return list(dir, "") }

// Lookup returns a file's entry, or nil if it has none.
func Lookup(file string) (*Entry, error) {
	if !Covers(file) || blob.IsBucket(blob.Dir(file)) {
		return nil, nil
	}
	entries, err := list(blob.Dir(file), path.Base(file))
	if errors.Is(err, fs.ErrPermission) { // a user may be allowed to read a file and not the folders above it
		return nil, nil
	}
	if len(entries) == 0 {
		return nil, err
	}
	return &entries[0], err
}

func list(dir, prefix string) ([]Entry, error) {
	names, err := blob.Names(folderOf(dir), prefix)
	var entries []Entry
	for _, name := range names {
		file, fields, _ := strings.Cut(name, ",")
		entry := Entry{Path: blob.Join(dir, file)}
		if _, err := fmt.Sscanf(fields, "%d,%d,%s", &entry.Last, &entry.Size, &entry.Checksum); err == nil {
			entries = append(entries, entry)
		}
	}
	return entries, err
}

// Summer is a writer that measures what passes through it.
type Summer struct {
	hash xxh3.Hasher
	size int64
}

func (s *Summer) Write(content []byte) (int, error) {
	s.size += int64(len(content))
	return s.hash.Write(content)
}

// Entry describes a file with the content that has been written.
func (s *Summer) Entry(file string, last int64) Entry {
	return Entry{Path: file, Last: last, Size: s.size, Checksum: fmt.Sprintf("%x", s.hash.Sum128().Bytes())}
}

// Measure reads a file, and returns the entry that it should have. It fails if it has another.
func Measure(file string, last int64) (Entry, error) {
	content, err := Open(file)
	if err != nil {
		return Entry{}, err
	}
	defer content.Close()
	var sum Summer
	buffer := make([]byte, min(content.Size()+1, 1<<20))
	_, err = io.CopyBuffer(&sum, struct{ io.Reader }{content}, buffer) // a file's WriteTo would ignore the buffer
	return sum.Entry(file, last), err
}
