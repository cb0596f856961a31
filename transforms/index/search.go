package index

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"
	"time"

	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
)

// Place is one group of one file.
type Place struct{ File, Group int }

// Sharing returns the other groups that may hold an identity of the wanted ones, within the
// horizon of them or, where either holds corrections, at any age.
func Sharing(entries []*Entry, wanted func(Place) bool, horizon time.Duration) ([]Place, error) {
	var asked, others []Place
	var near []calendar.Span
	corrects := false
	for file, e := range entries {
		for group := range e.Groups {
			if place := (Place{file, group}); !wanted(place) {
				others = append(others, place)
			} else if asked = append(asked, place); e.Groups[group].Corrections {
				corrects = true
			} else {
				near = append(near, calendar.Span{From: e.Arrivals.From - int64(horizon), To: e.Arrivals.To + int64(horizon)})
			}
		}
	}
	inHorizon := calendar.Union(near...)
	others = slices.DeleteFunc(others, func(p Place) bool {
		return !corrects && !entries[p.File].Groups[p.Group].Corrections && len(inHorizon.Intersect(calendar.Spans{entries[p.File].Arrivals})) == 0
	})
	if len(asked) == 0 || len(others) == 0 {
		return nil, nil
	}
	s, err := newSet(entries, asked)
	if err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	var sharing []Place
	buffers := make([][]byte, parcel.Workers())
	err = parcel.Share(others, func(worker int, p Place) (err error) {
		if buffers[worker], err = entries[p.File].fingerprints(buffers[worker], p.Group); err == nil && s.holdsAny(buffers[worker]) {
			mutex.Lock()
			defer mutex.Unlock()
			sharing = append(sharing, p)
		}
		return err
	})
	return sharing, err
}

// set is fingerprints in order, behind a Bloom filter that fingerprints in order read from its
// start to its end.
type set struct {
	sorted []uint64
	filter []uint64
}

func newSet(entries []*Entry, places []Place) (*set, error) {
	s := new(set)
	var packed []byte
	for _, p := range places {
		var err error
		if packed, err = entries[p.File].fingerprints(packed, p.Group); err != nil {
			return nil, err
		}
		for at := 0; at < len(packed); at += 8 {
			s.sorted = append(s.sorted, binary.LittleEndian.Uint64(packed[at:]))
		}
	}
	slices.Sort(s.sorted)
	s.filter = make([]uint64, len(s.sorted)/3+1)
	for _, fingerprint := range s.sorted {
		word, mask := s.place(fingerprint)
		s.filter[word] |= mask
	}
	return s, nil
}

func (s *set) place(fingerprint uint64) (word, mask uint64) {
	word, _ = bits.Mul64(fingerprint, uint64(len(s.filter)))
	return word, 1<<(fingerprint&63) | 1<<(fingerprint>>6&63) | 1<<(fingerprint>>12&63) | 1<<(fingerprint>>18&63)
}

func (s *set) holdsAny(packed []byte) bool {
	for ; len(packed) > 0; packed = packed[8:] {
		fingerprint := binary.LittleEndian.Uint64(packed)
		if word, mask := s.place(fingerprint); s.filter[word]&mask == mask {
			if _, found := slices.BinarySearch(s.sorted, fingerprint); found {
				return true
			}
		}
	}
	return false
}
