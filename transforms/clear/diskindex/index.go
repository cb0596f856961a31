// Package diskindex finds the stored versions of a document, and the documents of a party, without
// reading the whole ledger. The index is a copy of the warehouse's documents up to some point, so
// losing it costs only time. A run over the whole ledger writes it, and later changes add layers.
package diskindex

import (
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
	"tallyline/transforms/clear/ledger"
)

// format must rise with any change to how documents are packed, resolved, classified or cleared,
// since what a party's documents in an index come to is taken for its standing in the warehouse.
const format = 2

const (
	manifestName = "manifest"
	checksumSize = 8
)

// manifest is stored as JSON, after its checksum.
type manifest struct {
	Format int
	// Digest is that of the settings by which the documents were resolved and classified.
	Digest string
	// Horizon is the day after which futureSlot lists every document's date.
	Horizon calendar.Day
	// Through is the last of the warehouse's rows that the index has.
	Through Point

	Layers []Layer // their files are named without the folder
	// Built is the size of the layers that the index began with, and Added that of the later ones.
	Built, Added int64
}

// Point is a run, and how far its progress has got.
type Point struct {
	RunID   string
	Segment int64
}

// Index is an open index. Only reading it is safe for concurrent use.
type Index struct {
	manifest
	Dir        string
	classifier *ledger.Classifier

	store   *parcel.Store
	opened  []Layer // with whole paths
	buckets [slots][]bucketAddress
	unsaved LayerBuilder
}

// bucketAddress says where one layer has the items of a slot.
type bucketAddress struct{ layer, bucket int32 }

func newIndex(dir string, terms *ledger.Terms, m manifest) *Index {
	return &Index{manifest: m, Dir: dir, classifier: ledger.NewClassifier(terms), store: parcel.NewStore("")}
}

// Open returns nil unless the folder has a sound manifest for the terms.
func Open(dir string, terms *ledger.Terms) *Index {
	content, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err != nil || len(content) < checksumSize {
		return nil
	}
	var m manifest
	text := content[checksumSize:]
	if binary.BigEndian.Uint64(content) != xxh3.Hash(text) || json.Unmarshal(text, &m) != nil {
		return nil
	}
	if m.Format != format || m.Digest != terms.Digest() {
		return nil
	}
	x := newIndex(dir, terms, m)
	x.openLayers(m.Layers)
	return x
}

// Reopen opens, in a worker, the index that the launching program has checked.
func Reopen(dir string, terms *ledger.Terms, through Point) (*Index, error) {
	x := Open(dir, terms)
	if x == nil {
		return nil, fmt.Errorf("the ledger's index in %s has gone, and the next settle builds another", dir)
	}
	if x.Through != through { // a writer that has lost its lock may still save its own
		return nil, x.discard(errors.New("another has taken its place"))
	}
	return x, nil
}

// Build replaces what a folder holds with the layers that a run over the whole ledger has written.
func Build(dir string, terms *ledger.Terms, runID string, layers []Layer) (*Index, error) {
	x := newIndex(dir, terms, manifest{
		Format:  format,
		Digest:  terms.Digest(),
		Horizon: terms.Horizon,
		Through: Point{RunID: runID},
	})
	if err := moveFiles(layers, dir); err != nil {
		return nil, x.writeError(err)
	}
	x.Built = x.addLayers(layers)
	return x, x.writeManifest()
}

// moveFiles empties a folder, and moves the files of some layers into it.
func moveFiles(layers []Layer, dir string) error {
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o777)); err != nil {
		return err
	}
	for i := range layers {
		from := layers[i].File
		to := filepath.Join(dir, filepath.Base(from))
		if from == "" || blob.Exists(to) { // layers may be inline, or share a file
			continue
		}
		if err := os.Rename(from, to); err == nil {
			continue
		}
		if err := blob.Copy(from, to); err != nil { // it is on another disk
			return err
		}
	}
	return nil
}

// addLayers takes layers whose files are in the index's folder, and returns their size.
func (x *Index) addLayers(layers []Layer) (size int64) {
	for i := range layers {
		size += layers[i].Size()
		if layers[i].File != "" {
			layers[i].File = filepath.Base(layers[i].File)
		}
	}
	x.Layers = append(x.Layers, layers...)
	x.openLayers(layers)
	return size
}

func (x *Index) openLayers(layers []Layer) {
	for _, layer := range layers {
		if layer.File != "" {
			layer.File = filepath.Join(x.Dir, layer.File)
		}
		for bucket, slot := range layer.Slots {
			x.buckets[slot] = append(x.buckets[slot], bucketAddress{int32(len(x.opened)), int32(bucket)})
		}
		x.opened = append(x.opened, layer)
	}
}

func (x *Index) writeManifest() error {
	text, err := json.Marshal(&x.manifest)
	if err != nil {
		return x.writeError(err)
	}
	checksum := binary.BigEndian.AppendUint64(nil, xxh3.Hash(text))
	path := filepath.Join(x.Dir, manifestName)
	if err := blob.At(path).Put(path, append(checksum, text...)); err != nil {
		return x.writeError(err)
	}
	return nil
}

func (x *Index) writeError(cause error) error {
	return fmt.Errorf("writing the ledger's index in %s: %w", x.Dir, cause)
}

// Unsaved returns the size of what has been added since the last Save.
func (x *Index) Unsaved() int { return x.unsaved.Size() }

// Save writes what has been added, which must be all of the warehouse's rows up to a point, and no others.
func (x *Index) Save(through Point) error {
	if x.Unsaved() == 0 {
		return nil
	}
	store := parcel.NewStore(x.Dir)
	layer, err := x.unsaved.Flush(store)
	if err = errors.Join(err, store.Close()); err != nil {
		return x.writeError(err)
	}
	const leastWeight = 1 << 20 // even a small layer slows reading
	x.Added += max(x.addLayers([]Layer{layer}), leastWeight)
	x.Through = through
	return x.writeManifest()
}

// Crowded reports whether so much has been added that a new index would be much faster.
func (x *Index) Crowded() bool { return x.Added > max(x.Built/2, 32<<20) }

// Discarded reports whether any process has found the index damaged.
func (x *Index) Discarded() bool { return !blob.Exists(filepath.Join(x.Dir, manifestName)) }

func (x *Index) discard(cause error) error {
	_ = os.Remove(filepath.Join(x.Dir, manifestName)) // it may have gone
	return fmt.Errorf("the ledger's index in %s is damaged, and the next settle builds another: %w", x.Dir, cause)
}

// Close releases the files.
func (x *Index) Close() error { return x.store.Close() }
