package clear

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"tallyline/io/parcel"
	"tallyline/schemas/wire"
)

// The slots of an index. Each holds items as a hand routes them: a key, and a body.
const (
	hashBits = 12
	// From versionSlots on, by a hash of the key: the kept versions of a document. Its last item counts.
	versionSlots = 0
	// From partySlots on, likewise: a party's storedItems and retractedItems.
	partySlots = 1 << hashBits
	// A party, and the date of a document that may not count yet.
	agendaSlot = 2 << hashBits
	// A document that has had a problem.
	problemSlot = agendaSlot + 1
	slots       = problemSlot + 1
)

// slotOf cuts each of a router's buckets into slots, so a step fills one slot after another.
func slotOf(first int, key string) int { return first + int(xxh3.HashString(key)>>(64-hashBits)) }

func eachItem(items []byte, visit func(key, body []byte)) {
	for len(items) > 0 {
		key, rest := wire.CutBytes(items)
		body, rest := wire.CutBytes(rest)
		visit(key, body)
		items = rest
	}
}

// Layer is a parcel whose buckets belong to some slots.
type Layer struct {
	parcel.Parcel
	Slots []int
	Sums  []uint64 // so that a file needs no sync, and no damage can turn into a number
}

// filer gathers the items of a layer.
type filer struct {
	places  [slots]int32 // of each slot among the buckets, from 1
	slots   []int
	buckets [][]byte // with the memory of earlier layers past its length
	size    int
	body    []byte
}

func (f *filer) add(slot int, key string, body []byte) {
	if f.places[slot] == 0 {
		n := len(f.buckets)
		f.slots, f.buckets, f.places[slot] = append(f.slots, slot), slices.Grow(f.buckets, 1)[:n+1], int32(n+1)
		f.buckets[n] = f.buckets[n][:0]
	}
	bucket := &f.buckets[f.places[slot]-1]
	f.size -= len(*bucket)
	*bucket = wire.AppendBytes(wire.AppendBytes(*bucket, key), body)
	f.size += len(*bucket)
}

// document files all that is known of a document but its entry under its party.
func (f *filer) document(key string, c *card, j *judge) {
	f.body = appendStored(f.body[:0], c.Kept)
	f.add(slotOf(versionSlots, key), key, f.body)
	if c.party != "" && c.document.Date > j.Horizon {
		f.add(agendaSlot, c.party, wire.AppendUint(f.body[:0], uint64(c.document.Date)))
	}
	if j.problem(c.Resolution) != "" {
		f.add(problemSlot, key, nil)
	}
}

// flush appends a layer, unless there is nothing, and empties the filer.
func (f *filer) flush(store *parcel.Store, layers []Layer) (_ []Layer, err error) {
	if f.size == 0 {
		return layers, nil
	}
	layer := Layer{Slots: f.slots}
	layer.Parcel, err = store.Pack(f.buckets)
	for i, slot := range f.slots {
		layer.Sums = append(layer.Sums, xxh3.Hash(f.buckets[i]))
		f.places[slot] = 0
	}
	f.slots = nil
	f.buckets = f.buckets[:0]
	f.size = 0
	return append(layers, layer), err
}

// shelf reads the slots of some layers, whose files are in one folder, and of the next. Reading is safe for concurrent use.
type shelf struct {
	store  *parcel.Store
	layers []Layer
	places [slots][]place
	next   filer
}

type place struct{ layer, bucket int32 }

func (s *shelf) put(dir string, layers []Layer) {
	for _, layer := range layers {
		if layer.File != "" {
			layer.File = filepath.Join(dir, layer.File)
		}
		for bucket, slot := range layer.Slots {
			s.places[slot] = append(s.places[slot], place{int32(len(s.layers)), int32(bucket)})
		}
		s.layers = append(s.layers, layer)
	}
}

var errChecksum = errors.New("a checksum is wrong")

// read appends a slot's items, oldest first.
func (s *shelf) read(dst []byte, slot int) (_ []byte, err error) {
	for _, at := range s.places[slot] {
		layer, start := &s.layers[at.layer], len(dst)
		dst, err = s.store.Read(dst, []parcel.Parcel{layer.Parcel}, int(at.bucket), int(at.bucket)+1)
		if err != nil {
			return nil, err
		} else if xxh3.Hash(dst[start:]) != layer.Sums[at.bucket] {
			return nil, fmt.Errorf("%s: %w", layer.File, errChecksum)
		}
	}
	if at := s.next.places[slot]; at > 0 {
		dst = append(dst, s.next.buckets[at-1]...)
	}
	return dst, nil
}
