package dedup

import (
	"encoding/binary"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"

	"tallyline/io/parcel"
	"tallyline/transforms/internal/memo"
)

// A shard's sightings are appended to a ring of bags, each for a slice of arrival time, so that
// expiring them is clearing a bag. State then holds from one to one and a half horizons.
const (
	ringSize        = 6
	slicesInHorizon = 4
)

// ring is the value state that describes the bags.
type ring struct {
	Token   int64 // of the memory that matches the bags
	Current int64
	Started int64           // the watermark at which the current bag was begun
	Latest  [ringSize]int64 // the latest arrival in each bag; zero if it is empty
}

var memories memo.Cache[*memory]

func (fn *dedupFn) bags() [ringSize]*state.Bag[parcel.Batch] {
	return [...]*state.Bag[parcel.Batch]{&fn.Seen0, &fn.Seen1, &fn.Seen2, &fn.Seen3, &fn.Seen4, &fn.Seen5}
}

// recall returns a shard's memory, which it rebuilds from state unless this process has it.
func (fn *dedupFn) recall(p state.Provider, key memo.Key) (*memory, *ring, error) {
	r := new(ring)
	packed, known, err := fn.Ring.Read(p)
	if err != nil {
		return nil, nil, err
	}
	if known {
		if _, err := binary.Decode(packed, binary.LittleEndian, r); err != nil {
			return nil, nil, err
		}
	}
	seen, cached := memories.Take(key, r.Token)
	if !cached {
		seen, err = fn.rebuild(p, r)
	}
	return seen, r, err
}

func (fn *dedupFn) rebuild(p state.Provider, r *ring) (*memory, error) {
	seen := new(memory)
	var packed []byte
	for i, bag := range fn.bags() {
		if r.Latest[i] == 0 {
			continue
		}
		batches, _, err := bag.Read(p)
		if err != nil {
			return nil, err
		}
		for _, batch := range batches {
			packed, err = fn.store.Read(packed[:0], batch.Parcels, 0, len(batch.Parcels[0].Ends))
			if err != nil {
				return nil, err
			}
			seen.restore(packed)
		}
	}
	return seen, nil
}

// remember stores a batch's sightings, and expires those that the watermark has left behind.
func (fn *dedupFn) remember(p state.Provider, key memo.Key, seen *memory, r *ring, watermark int64) error {
	horizon := fn.workers[0].rule.fastHorizon
	next := (r.Current + 1) % ringSize
	currentIsFull := watermark-r.Started >= horizon/slicesInHorizon
	nextHasExpired := r.Latest[next] < watermark-horizon
	if currentIsFull && nextHasExpired {
		if err := fn.bags()[next].Clear(p); err != nil {
			return err
		}
		r.Current = next
		r.Started = watermark
		r.Latest[next] = 0
		seen.forgetBefore(watermark - horizon)
	}

	var sightings [][]byte
	for _, w := range fn.workers {
		sightings = append(sightings, w.sightings)
		r.Latest[r.Current] = max(r.Latest[r.Current], latestArrival(w.sightings))
	}
	stored, err := fn.store.Pack(sightings)
	if err != nil {
		return err
	}
	if stored.Size() > 0 {
		batch := parcel.Batch{Parcels: []parcel.Parcel{stored}}
		if err := fn.bags()[r.Current].Add(p, batch); err != nil {
			return err
		}
	}

	r.Token = memories.Keep(key, seen)
	packed, err := binary.Append(nil, binary.LittleEndian, r)
	if err != nil {
		return err
	}
	return fn.Ring.Write(p, packed)
}
