package dedup

import (
	"encoding/binary"
	"maps"

	"tallyline/io/parcel"
	"tallyline/schemas/event"
	"tallyline/transforms/decode"
)

// memory holds the last sighting of each identity of a shard, in the buckets in which events come,
// so that workers on different buckets need no lock.
type memory [decode.IdentityBuckets]map[event.Fingerprint]sighting

func (m *memory) bucketOf(fingerprint event.Fingerprint) map[event.Fingerprint]sighting {
	_, bucket := parcel.Place(fingerprint.Hi, 1, len(m))
	if m[bucket] == nil {
		m[bucket] = map[event.Fingerprint]sighting{}
	}
	return m[bucket]
}

func (m *memory) forgetBefore(arrival int64) {
	for _, bucket := range m {
		maps.DeleteFunc(bucket, func(_ event.Fingerprint, s sighting) bool { return s.arrival < arrival })
	}
}

const sightingSize = 32

func (s sighting) append(dst []byte, fingerprint event.Fingerprint) []byte {
	for _, word := range [...]uint64{fingerprint.Hi, fingerprint.Lo, uint64(s.arrival), s.metering} {
		dst = binary.LittleEndian.AppendUint64(dst, word)
	}
	return dst
}

func readSighting(src []byte) (event.Fingerprint, sighting) {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(src[8*i:]) }
	return event.Fingerprint{Hi: word(0), Lo: word(1)}, sighting{arrival: int64(word(2)), metering: word(3)}
}

// restore takes packed sightings, in any order.
func (m *memory) restore(packed []byte) {
	for ; len(packed) > 0; packed = packed[sightingSize:] {
		fingerprint, s := readSighting(packed)
		known := m.bucketOf(fingerprint)
		if s.arrival > known[fingerprint].arrival {
			known[fingerprint] = s
		}
	}
}

// latestArrival returns the latest arrival of some packed sightings.
func latestArrival(packed []byte) (latest int64) {
	for ; len(packed) > 0; packed = packed[sightingSize:] {
		_, s := readSighting(packed)
		latest = max(latest, s.arrival)
	}
	return latest
}
