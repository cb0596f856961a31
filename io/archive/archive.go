// Package archive keeps every message that a stream has received, as the Avro that a Cloud Storage
// subscription writes:
//
//	tallyline-archive.json               its id and format version
//	journal/000000000301.avro            one numbered segment for each flush
//	2026-03-12/081530-000000000001.avro  segments joined and sealed, by arrival; never changed again
//	corrections/                         what tallyline correct wrote
//	manifest/                            the size and checksum of each sealed file and correction
//	index/                               can be rebuilt from those files
//
// Only Rewind replaces a file, and the name of each follows from the segment that it begins with.
// So two writers, or two that seal, can repeat messages but never lose one.
package archive

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"tallyline/io/blob"
	"tallyline/io/files"
)

const formatVersion = 1

// Archive is a folder, on disk or in Cloud Storage.
type Archive struct {
	Dir string
	ID  string

	store blob.Store
	// nextSealed is the first unsealed segment, as last seen. The next sealed file is named after it.
	nextSealed  atomic.Pointer[Segment]
	headNotedAt atomic.Pointer[time.Time]
}

type marker struct {
	Format int    `json:"format_version"`
	ID     string `json:"id"`
}

func markerPath(dir string) string { return blob.Join(dir, files.ArchiveMarker) }

// Open returns the archive in dir, or nil if dir is not one.
func Open(dir string) (*Archive, error) {
	text, err := blob.ReadFile(markerPath(dir))
	if errors.Is(err, fs.ErrNotExist) && looksLikeArchive(dir) {
		text, err = blob.ReadFile(markerPath(dir)) // another process may have just begun the archive
		if errors.Is(err, fs.ErrNotExist) {
			return nil, markerFault(dir, "the file is missing")
		}
	}
	// A user may be allowed to read some files and not the folders above them. Any other error may be
	// an outage, which must not make an archive pass for plain files.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("opening the archive %s: %w", dir, err)
	}
	var m marker
	err = json.Unmarshal(text, &m)
	if err == nil && m.Format > formatVersion {
		return nil, fmt.Errorf("the archive %s has format version %d, and this program reads version %d; "+
			"use a newer Tallyline", dir, m.Format, formatVersion)
	}
	if err != nil || m.Format != formatVersion || m.ID == "" || m.ID != cmp.Or(recordedID(dir), m.ID) {
		return nil, markerFault(dir, "the file is damaged, or belongs to another archive")
	}
	return &Archive{Dir: dir, ID: m.ID, store: blob.At(dir)}, nil
}

// looksLikeArchive reports whether dir has an archive's manifest, or else its journal.
func looksLikeArchive(dir string) bool {
	journal, _ := blob.Names(blob.Join(dir, journalFolder), "000") // a folder of plain files may refuse this
	isSegment := func(name string) bool { return firstIn(name) > 0 }
	return recordedID(dir) != "" || slices.ContainsFunc(journal, isSegment)
}

func markerFault(dir, problem string) Fault {
	repair := "restore it from a copy, or run `tallyline verify --archive " + dir + " --accept-loss`, " +
		"which writes it again"
	if recordedID(dir) == "" {
		repair = `restore it from a copy, or write it as {"format_version":1,"id":"ID"}, ` +
			"with the id that `tallyline query 'SELECT DISTINCT archive, folder FROM progress'` shows"
	}
	return Fault{Path: markerPath(dir), Problem: problem, Repair: repair}
}

// Create opens the archive in dir, and begins one if dir is empty or new.
func Create(dir string) (*Archive, error) {
	a, err := Open(dir)
	if a != nil || err != nil {
		return a, err
	}
	if err := begin(dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if a, err = openExisting(dir); err != nil {
		return nil, err
	}
	return a, a.addRecord(idPrefix + a.ID)
}

// begin writes the marker of a new archive.
func begin(dir string) error {
	names, err := blob.Names(dir, "")
	if err != nil || slices.Contains(names, files.ArchiveMarker) { // another process has begun it
		return err
	}
	for _, name := range names {
		if !strings.HasPrefix(name, ".") && name != "lost+found" {
			return fmt.Errorf("%s holds %s, and is not an archive; give --archive an empty or new folder", dir, name)
		}
	}
	if !blob.IsRemote(dir) {
		if err := blob.MakePrivateFolder(dir); err != nil {
			return err
		}
		_ = os.Chmod(dir, 0o700) // for an empty folder that was there; only its owner may
	}
	return blob.At(dir).Create(markerPath(dir), markerContent(strings.ToLower(rand.Text())))
}

func markerContent(id string) func(io.Writer) error {
	return func(w io.Writer) error { return json.NewEncoder(w).Encode(marker{Format: formatVersion, ID: id}) }
}

const (
	journalFolder     = "journal"
	indexFolder       = "index"
	correctionsFolder = "corrections"
	damagedFolder     = "damaged"
)

// IndexPath returns where an index of the given kind keeps what it knows of one of the archive's files.
func (a *Archive) IndexPath(kind, file string) string {
	return blob.Join(a.Dir, indexFolder, kind, path.Base(path.Dir(file)), path.Base(file)+".index")
}
