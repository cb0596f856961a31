package diskindex

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
	"tallyline/schemas/wire"
)

// Scan visits the items of the nth slot of a section, oldest first. It reads them into a buffer
// that the caller may use again.
func (x *Index) Scan(section Section, n int, buffer *[]byte, visit func(key, body []byte)) error {
	return x.scanSlot(int(section)+n, buffer, visit)
}

// scanSlot discards an index that cannot be read.
func (x *Index) scanSlot(slot int, buffer *[]byte, visit func(key, body []byte)) error {
	items, err := x.readSlot((*buffer)[:0], slot)
	if err != nil {
		return x.discard(err)
	}
	*buffer = items
	for len(items) > 0 {
		var key, body []byte
		key, items = wire.CutBytes(items)
		body, items = wire.CutBytes(items)
		visit(key, body)
	}
	return nil
}

func (x *Index) readSlot(dst []byte, slot int) (_ []byte, err error) {
	for _, at := range x.buckets[slot] {
		layer := &x.opened[at.layer]
		start := len(dst)
		dst, err = x.store.Read(dst, []parcel.Parcel{layer.Parcel}, int(at.bucket), int(at.bucket)+1)
		if err != nil {
			return nil, err
		}
		if xxh3.Hash(dst[start:]) != layer.Sums[at.bucket] {
			return nil, fmt.Errorf("%s: a checksum is wrong", layer.File)
		}
	}
	if bucket := x.unsaved.bucketOf[slot]; bucket > 0 {
		dst = append(dst, x.unsaved.buckets[bucket-1]...)
	}
	return dst, nil
}

// Find visits the items of some keys, oldest first, and reads each slot once. A body is valid
// only during its visit.
func (x *Index) Find(section Section, keys []string, visit func(key string, body []byte)) error {
	bySlot := map[int]map[string]string{}
	for _, key := range keys {
		slot := section.slot(key)
		if bySlot[slot] == nil {
			bySlot[slot] = map[string]string{}
		}
		bySlot[slot][key] = key // so that a visit needs no new string
	}
	var buffer []byte
	for slot, wanted := range bySlot {
		err := x.scanSlot(slot, &buffer, func(key, body []byte) {
			if key, found := wanted[string(key)]; found {
				visit(key, body)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// versionsOf returns the packed versions of those documents that have any.
func (x *Index) versionsOf(keys []string) (map[string]string, error) {
	stored := map[string]string{}
	return stored, x.Find(Versions, keys, func(key string, body []byte) { stored[key] = string(body) })
}

// Problems returns the packed versions of each document that has ever had a problem.
func (x *Index) Problems() (map[string]string, error) {
	var keys []string
	err := x.scanSlot(problemSlot, new([]byte), func(key, _ []byte) { keys = append(keys, string(key)) })
	if err != nil {
		return nil, err
	}
	return x.versionsOf(keys)
}

// PartiesDated returns the parties with a document dated after one day, and up to another. The
// first must not be before the index's horizon.
func (x *Index) PartiesDated(after, through calendar.Day) (map[string]bool, error) {
	parties := map[string]bool{}
	return parties, x.scanSlot(futureSlot, new([]byte), func(party, body []byte) {
		date, _ := wire.CutUint(body)
		if after < calendar.Day(date) && calendar.Day(date) <= through {
			parties[string(party)] = true
		}
	})
}
