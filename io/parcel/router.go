package parcel

import (
	"slices"
)

// Router sorts items into shards, and within each shard into buckets, by a hash of their keys.
// It is not safe for concurrent use.
type Router struct {
	shards  int
	buckets [][]byte
	size    int
	each    int // buckets in a shard
	// Items wait here, and go to their buckets together. A write to a bucket misses the cache: alone it
	// would stall the work on the next item, but many in a row overlap.
	waiting []byte
	items   []waitingItem
	_       Apart
}

type waitingItem struct{ bucket, end uint32 }

const waitingBytes = 8 << 10

// NewRouter returns a router with the given number of buckets in each shard.
func NewRouter(shards, buckets int) *Router {
	return &Router{shards: shards, each: buckets, buckets: make([][]byte, shards*buckets)}
}

// Place returns the shard and the bucket of a hash. It uses only the upper half, which leaves the
// lower one to the hash tables that are built of a bucket.
func Place(hash uint64, shards, buckets int) (shard, bucket int) {
	return int((hash >> 32 & 0xffff) * uint64(shards) >> 16), int((hash >> 48) * uint64(buckets) >> 16)
}

// Add copies an item into its bucket.
func (r *Router) Add(hash uint64, item []byte) {
	shard, index := Place(hash, r.shards, r.each)
	r.waiting = append(r.waiting, item...)
	r.items = append(r.items, waitingItem{uint32(shard*r.each + index), uint32(len(r.waiting))})
	r.size += len(item)
	if len(r.waiting) >= waitingBytes {
		r.deal()
	}
}

// deal moves the waiting items into their buckets.
//
//go:noinline // its loop would not keep to registers
func (r *Router) deal() {
	var start uint32
	for _, item := range r.items {
		bucket := &r.buckets[item.bucket]
		if cap(*bucket)-len(*bucket) < int(item.end-start) {
			*bucket = slices.Grow(*bucket, 2*cap(*bucket)) // append would grow it by a quarter
		}
		*bucket = append(*bucket, r.waiting[start:item.end]...)
		start = item.end
	}
	r.waiting, r.items = r.waiting[:0], r.items[:0]
}

// Full reports whether enough has gathered that each bucket is worth a read of its own.
func (r *Router) Full() bool { return r.size >= 8<<20 }

// Flush packs each shard that has items, and empties the router.
func (r *Router) Flush(store *Store, send func(shard int, p Parcel)) error {
	r.deal()
	for shard := 0; shard < r.shards && r.size > 0; shard++ {
		buckets := r.buckets[shard*r.each : (shard+1)*r.each]
		p, err := store.Pack(buckets)
		if err != nil {
			return err
		}
		r.size -= int(p.Size())
		if p.Size() > 0 {
			send(shard, p)
		}
		for i := range buckets {
			buckets[i] = buckets[i][:0]
		}
	}
	return nil
}
