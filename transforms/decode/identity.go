package decode

import (
	"encoding/binary"
	"sync"

	"github.com/zeebo/xxh3"

	"tallyline/schemas/event"
	"tallyline/schemas/wire"
)

// identityKind is part of every fingerprint, so that a key never equals an id with the same text.
type identityKind byte

const (
	byKey identityKind = iota
	byTrace
	byEventID
	bySourceAndID
	byProperties
	byRow
)

var identityNames = [...]string{
	"idempotency_key", "(resource_id, business_trace_id)", "event_id", "(source, id)", "input.identity", "row",
}

// identify fingerprints the current record. Each part stands behind its length, so parts never run
// together.
func (d *Decoder) identify(planned *typePlan, ordinals *Ordinals) *Fault {
	d.parts = d.parts[:0]
	switch {
	case planned.byRow:
		d.identity = byRow
	case planned.identity != nil:
		d.identity = byProperties
		for i, slot := range planned.identity {
			d.parts = append(d.parts, d.textOf(slot))
			if d.parts[i] == nil {
				return &Fault{Subject: planned.names[i], Cause: "is missing, and input.identity needs it"}
			}
		}
	case d.cloud.present:
		if d.cloud.source == nil || d.cloud.id == nil {
			return &Fault{Subject: "the CloudEvent", Cause: "has no identity: it needs a source and an id"}
		}
		d.identity = bySourceAndID
		d.parts = append(d.parts, d.cloud.source, d.cloud.id)
	default:
		if fault := d.contractIdentity(); fault != nil {
			return fault
		}
	}
	key := wire.AppendBytes(d.key[:0], d.Event.Tenant)
	key = wire.AppendBytes(key, d.eventType)
	key = append(key, byte(d.identity))
	for _, part := range d.parts {
		if fault := d.refuseRounded("the identity", part); fault != nil {
			return fault
		}
		key = wire.AppendBytes(key, part)
	}
	if d.identity == byRow {
		for _, word := range [...]uint64{d.content.Hi, d.content.Lo, uint64(d.Event.Occurred), uint64(d.recorded)} {
			key = binary.LittleEndian.AppendUint64(key, word)
		}
		if d.overlap != nil && d.message == nil { // no row of another file is the same fact
			key = wire.AppendUint(append(key, d.overlap.Content...), uint64(d.overlap.Twin))
		}
		key = wire.AppendUint(key, ordinals.next(xxh3.Hash128(key)))
	}
	d.key = key
	d.Event.Fingerprint = event.Fingerprint(xxh3.Hash128(key))
	return nil
}

// contractIdentity takes the first kind of identity that the record has.
func (d *Decoder) contractIdentity() *Fault {
	if key := d.field(event.IdempotencyKey); key != nil {
		d.identity = byKey
		d.parts = append(d.parts, key)
	} else if trace := d.field(event.BusinessTraceID); trace != nil && d.field(event.ResourceID) != nil {
		d.identity = byTrace
		d.parts = append(d.parts, d.field(event.ResourceID), trace)
	} else if id := d.field(event.EventID); id != nil {
		d.identity = byEventID
		d.parts = append(d.parts, id)
	} else {
		return noIdentity
	}
	return nil
}

// Ordinals numbers the identical records of one file, for the identity row. Since they are
// identical, it does not matter which of them gets which number. The zero value is ready, and safe
// for concurrent use. A nil one serves a reader that needs no fingerprints.
type Ordinals struct {
	mutex sync.Mutex
	seen  map[xxh3.Uint128]uint64
}

func (o *Ordinals) next(content xxh3.Uint128) uint64 {
	if o == nil {
		return 0
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.seen == nil {
		o.seen = map[xxh3.Uint128]uint64{}
	}
	o.seen[content]++
	return o.seen[content]
}
