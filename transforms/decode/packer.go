package decode

import (
	"tallyline/io/parcel"
	"tallyline/schemas/event"
)

// Packer gathers events into parcels.
type Packer interface {
	// Add copies one event.
	Add(event.Packed) error
	// Flush sends all that has gathered.
	Flush() error
}

// IdentityBuckets is the number of buckets in a parcel of events.
const IdentityBuckets = 256

// NewIdentityPacker returns a packer that puts all deliveries of an identity in one bucket of one
// shard. No tenant or ad, however busy, makes a shard hot.
func NewIdentityPacker(shards int, store *parcel.Store, send func(shard int, p parcel.Parcel)) Packer {
	return &identityPacker{router: parcel.NewRouter(shards, IdentityBuckets), store: store, send: send}
}

type identityPacker struct {
	router *parcel.Router
	store  *parcel.Store
	send   func(int, parcel.Parcel)
}

func (p *identityPacker) Add(packed event.Packed) error {
	p.router.Add(packed.Fingerprint().Hi, packed)
	if p.router.Full() {
		return p.Flush()
	}
	return nil
}

func (p *identityPacker) Flush() error { return p.router.Flush(p.store, p.send) }
