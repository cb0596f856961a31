package clear

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"tallyline/io/blob"
	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
)

// Index finds the stored versions of a document, and the documents of a party, without reading the ledger.
// It is a copy of the warehouse's documents up to some point, so losing it costs only time. A run over
// the whole ledger writes it, and later changes add layers.
type Index struct {
	manifest
	dir   string
	shelf shelf
}

// indexFormat must rise with any change to how documents are packed, resolved, admitted or cleared:
// what a party's documents in an index come to is taken for its standing in the warehouse.
const indexFormat = 2

type manifest struct {
	Format int
	// Digest is that of the settings by which the documents were resolved and admitted.
	Digest string
	// Horizon is the day after which the agenda has all dates.
	Horizon calendar.Day
	// Through is the last of the warehouse's rows that it has.
	Through Point

	Layers       []Layer // whose files have no folder
	Built, Added int64   // their sizes
}

// Point is a run, and how far its progress has got.
type Point struct {
	RunID   string
	Segment int64
}

const manifestName = "manifest"

// OpenIndex returns nil unless the folder has a sound manifest for the terms.
func OpenIndex(dir string, terms *Terms) *Index {
	const sumSize = 8
	var m manifest
	text, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err != nil || len(text) < sumSize || binary.BigEndian.Uint64(text) != xxh3.Hash(text[sumSize:]) ||
		json.Unmarshal(text[sumSize:], &m) != nil || m.Format != indexFormat || m.Digest != terms.Digest() {
		return nil
	}
	x := &Index{manifest: m, dir: dir, shelf: shelf{store: parcel.NewStore("")}}
	x.shelf.put(dir, m.Layers)
	return x
}

// draftFolder is where a job's steps write their layers.
func draftFolder(j *job.Job) string { return filepath.Join(j.Scratch, "index") }

// BuildIndex replaces what a folder holds with the layers of a run over the whole ledger.
func BuildIndex(dir string, terms *Terms, j *job.Job, whole *Report) (*Index, error) {
	x := &Index{dir: dir, shelf: shelf{store: parcel.NewStore("")}}
	x.manifest = manifest{Format: indexFormat, Digest: terms.Digest(), Horizon: terms.Horizon, Through: Point{RunID: j.RunID}}
	err := cmp.Or(os.RemoveAll(dir), os.MkdirAll(dir, 0o777))
	for i := range whole.Layers {
		from := whole.Layers[i].File
		if to := filepath.Join(dir, filepath.Base(from)); err == nil && from != "" && !blob.Exists(to) && os.Rename(from, to) != nil {
			err = blob.Copy(from, to) // it is on another disk
		}
	}
	x.Built = x.adopt(whole.Layers)
	return x, x.writeManifest(err)
}

func (x *Index) adopt(layers []Layer) (size int64) {
	for i := range layers {
		size += layers[i].Size()
		if layers[i].File != "" {
			layers[i].File = filepath.Base(layers[i].File)
		}
	}
	x.Layers = append(x.Layers, layers...)
	x.shelf.put(x.dir, layers)
	return size
}

// writeManifest follows the writing of layers, which may have failed.
func (x *Index) writeManifest(err error) error {
	text, marshalErr := json.Marshal(&x.manifest)
	if path := filepath.Join(x.dir, manifestName); cmp.Or(err, marshalErr) == nil {
		err = blob.At(path).Put(path, append(binary.BigEndian.AppendUint64(nil, xxh3.Hash(text)), text...))
	}
	if err = cmp.Or(err, marshalErr); err != nil {
		return fmt.Errorf("writing the ledger's index in %s: %w", x.dir, err)
	}
	return nil
}

// Unsaved returns the size of what has been added since the last Save.
func (x *Index) Unsaved() int { return x.shelf.next.size }

// Save writes what has been added, which must be all of the warehouse's rows up to a point, and no others.
func (x *Index) Save(through Point) error {
	if x.Unsaved() == 0 {
		return nil
	}
	const leastWeight = 1 << 20 // even a small layer slows reading
	store := parcel.NewStore(x.dir)
	layers, err := x.shelf.next.flush(store, nil)
	x.Through, x.Added = through, x.Added+max(x.adopt(layers), leastWeight)
	return x.writeManifest(errors.Join(err, store.Close()))
}

// Crowded reports whether so much has been added that a new index would be much faster.
func (x *Index) Crowded() bool { return x.Added > max(x.Built/2, 32<<20) }

// Discarded reports whether any process has found the index damaged.
func (x *Index) Discarded() bool { return !blob.Exists(filepath.Join(x.dir, manifestName)) }

// Close releases the files.
func (x *Index) Close() error { return x.shelf.store.Close() }

// read appends the items of a slot. It discards an index that cannot be read.
func (x *Index) read(dst []byte, slot int) ([]byte, error) {
	dst, err := x.shelf.read(dst, slot)
	if err != nil {
		return nil, x.discard(err)
	}
	return dst, nil
}

func (x *Index) discard(cause error) error {
	_ = os.Remove(filepath.Join(x.dir, manifestName)) // it may have gone
	return fmt.Errorf("the ledger's index in %s is damaged, and the next settle builds another: %w", x.dir, cause)
}
