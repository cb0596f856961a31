// Package archive keeps every message that a stream has received, as the Avro that a Cloud Storage
// subscription writes:
//
//	tallyline-archive.json            its id and format version
//	journal/000000000301.avro         one numbered segment for each flush
//	2026-03-12/081530-000000000001.avro   segments joined and sealed, by arrival; never changed again
//	corrections/                      what tallyline correct wrote
//	index/                            can be rebuilt from those
//
// No file is ever replaced, and the name of each follows from the segment that it begins with.
// So two writers, or two that seal, can repeat messages but never lose one.
package archive

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync/atomic"

	"tallyline/io/blob"
	"tallyline/io/files"
)

const formatVersion = 1

// Archive is a folder, on disk or in Cloud Storage.
type Archive struct {
	Dir string
	ID  string

	store blob.Store
	// nextSealed is the segment with which the next sealed file would have begun, when it was last looked for.
	nextSealed atomic.Pointer[Segment]
}

type marker struct {
	Format int    `json:"format_version"`
	ID     string `json:"id"`
}

// Open returns the archive in dir, or nil if dir is not one.
func Open(dir string) (*Archive, error) {
	var m marker
	text, err := blob.ReadFile(blob.Join(dir, files.ArchiveMarker))
	// An outage must not make it plain files. But a user may be let into some files and not into the folders above.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err == nil && m.Format != formatVersion {
		err = fmt.Errorf("it has format version %d, and this program reads version %d; use a newer Tallyline", m.Format, formatVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the archive %s: %w", dir, err)
	}
	return &Archive{Dir: dir, ID: m.ID, store: blob.At(dir)}, nil
}

// Create opens the archive in dir, and begins one if dir is empty or new.
func Create(dir string) (*Archive, error) {
	a, err := Open(dir)
	if a == nil && err == nil {
		if err = begin(dir); err == nil || errors.Is(err, fs.ErrExist) {
			a, err = Open(dir)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, folder := range []string{journalFolder, indexFolder} {
		if path := blob.Join(dir, folder, files.IgnoreMarker); !blob.Exists(path) {
			err = errors.Join(err, a.store.Put(path, nil))
		}
	}
	return a, err
}

func begin(dir string) error {
	entries, err := blob.At(dir).List(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if name := path.Base(entry.Path); !strings.HasPrefix(name, ".") && name != "lost+found" && name != files.ArchiveMarker {
			return fmt.Errorf("%s holds %s, and is not an archive; give --archive an empty or new folder", dir, name)
		}
	}
	text, err := json.Marshal(marker{Format: formatVersion, ID: strings.ToLower(rand.Text())})
	if err != nil {
		return err
	}
	return blob.At(dir).Create(blob.Join(dir, files.ArchiveMarker), blob.Bytes(text, []byte("\n")))
}

const (
	journalFolder = "journal"
	indexFolder   = "index"
)

// IndexPath returns where an index of the given kind keeps what it knows of one of the archive's files.
func (a *Archive) IndexPath(kind, file string) string {
	return blob.Join(a.Dir, indexFolder, kind, path.Base(path.Dir(file)), path.Base(file)+".index")
}
