// Package index finds the files that share identities with others, so that a backfill can leave
// the rest unread. Dedup and corrections reach across files and days, but only by identity.
//
// An Entry lists a file's identities, and a Search compares entries. Entries are stored in two
// places: an archive has an index file for each of its files (archive.go), and a warehouse has
// blocks of the identities of plain files (warehouse.go).
//
// An identity is known here by half of its fingerprint. A false match makes a run read one more
// file or, if that is gone, set a record aside.
package index

import (
	"encoding/binary"
	"slices"

	"tallyline/io/blob"
	"tallyline/schemas/calendar"
)

// identityBytes is the size of an identity in a packed list, which is little-endian.
const identityBytes = 8

// Entry lists the identities of one file. An entry from a warehouse is one block of them, and has
// only Source, Arrivals and one group. The JSON of an entry is the head of an archive's index file.
type Entry struct {
	Source string `json:"-"`

	Size     int64
	Digest   string
	Records  int64
	Arrivals calendar.Span // of its originals
	Latest   int64         // the latest time at which one of them occurred
	Groups   []*Group

	// Of a sealed file: the arrival times that it makes complete, and the newest that it may hold.
	Completes calendar.Span
	Newest    int64

	// Checksum is the CRC-32 of the packed identities.
	Checksum uint32

	// The identities follow one another group by group: in packed, or else in the file at path from
	// the byte start on. Each group's are in order, unless unsorted is set.
	packed   []byte
	path     string
	start    int64
	unsorted bool

	// rebuild is set until the stored identities have been checked.
	rebuild func() (*Entry, error)
}

// Group is a file's originals, or its corrections, on one day. A void may have no day, and a
// warehouse keeps all corrections without one.
type Group struct {
	Day         calendar.Day
	Corrections bool
	Count       int64

	Entry  *Entry `json:"-"`
	offset int64  // in bytes, among the entry's identities
}

// GroupsOf returns the groups of some entries.
func GroupsOf(entries []*Entry) []*Group {
	var groups []*Group
	for _, e := range entries {
		groups = append(groups, e.Groups...)
	}
	return groups
}

// NewGroup returns a group of identities that belong to no file. It matches others of any age.
func NewGroup(identities []uint64) *Group {
	return blockEntry("", 0, calendar.Span{}, appendPacked(nil, identities)).Groups[0]
}

func appendPacked(packed []byte, identities []uint64) []byte {
	for _, identity := range identities {
		packed = binary.LittleEndian.AppendUint64(packed, identity)
	}
	return packed
}

// layOut tells each group where its identities are, and returns the size of them all.
func (e *Entry) layOut() (size int64) {
	for _, g := range e.Groups {
		g.Entry, g.offset = e, size
		size += identityBytes * g.Count
	}
	return size
}

// read returns count identities, after the first skip. It reads stored ones into the buffer.
func (g *Group) read(buffer *[]byte, skip, count int64) ([]byte, error) {
	e := g.Entry
	from := g.offset + identityBytes*skip
	size := int(identityBytes * count)
	if e.path == "" {
		return e.packed[from:][:size], nil
	}
	file, err := blob.At(e.path).Open(e.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	*buffer = slices.Grow((*buffer)[:0], size)[:size]
	_, err = file.ReadAt(*buffer, e.start+from)
	return *buffer, err
}
