package index

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sort"
	"time"

	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
)

const (
	// mostAsked is about how many fingerprints a search holds at a time. Each takes 21 bytes.
	mostAsked = 32_000_000
	// mostRead is how many are read at a time.
	mostRead = 1 << 20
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
	if err := mendAll(entries, slices.Concat(asked, others)); err != nil {
		return nil, err
	}
	return search(entries, asked, others, mostAsked)
}

func mendAll(entries []*Entry, places []Place) error {
	files := make([]int, len(places))
	for i, p := range places {
		files[i] = p.File
	}
	slices.Sort(files)
	return parcel.Share(slices.Compact(files), func(_, file int) error { return entries[file].mend() })
}

// search returns those of others that share a fingerprint with asked. It goes through the range of
// fingerprints in equal slices, as many as leave about limit asked ones in each.
func search(entries []*Entry, asked, others []Place, limit int64) ([]Place, error) {
	var total int64
	for _, p := range asked {
		total += entries[p.File].Groups[p.Group].Count
	}
	prefix := bits.Len64(uint64(max(total-1, 0) / limit))
	sources := cursors(entries, asked, prefix)
	candidates := cursors(entries, others, prefix)
	all := make([]byte, 0, 8*withMargin(total>>prefix))
	buffers := make([][]byte, parcel.Workers())
	var sharing []Place
	for slice := uint64(0); slice < 1<<prefix && len(candidates) > 0; slice++ {
		all = all[:0]
		for _, c := range sources {
			if err := c.read(slice, &buffers[0], func(packed []byte) { all = append(all, packed...) }); err != nil {
				return nil, err
			}
		}
		s := newSet(all, prefix)
		err := parcel.Share(candidates, func(worker int, c *cursor) error {
			return c.read(slice, &buffers[worker], func(packed []byte) { c.shares = c.shares || s.HoldsAny(packed) })
		})
		if err != nil {
			return nil, err
		}
		candidates = slices.DeleteFunc(candidates, func(c *cursor) bool {
			if c.shares {
				sharing = append(sharing, c.Place)
			}
			return c.shares
		})
	}
	return sharing, nil
}

// withMargin adds what a slice may have by chance beyond its even share.
func withMargin(count int64) int64 { return count + count/32 + 256 }

// cursor reads a group slice by slice. The first prefix bits of a fingerprint are the number of its slice.
type cursor struct {
	Place
	entry  *Entry
	prefix int
	done   int64
	shares bool
}

func cursors(entries []*Entry, places []Place, prefix int) []*cursor {
	all := make([]*cursor, len(places))
	for i, p := range places {
		all[i] = &cursor{Place: p, entry: entries[p.File], prefix: prefix}
	}
	return all
}

// read hands over the fingerprints of the next slice, in one or more pieces.
func (c *cursor) read(slice uint64, buffer *[]byte, use func(packed []byte)) (err error) {
	for count := c.entry.Groups[c.Group].Count; c.done < count; {
		piece := min(count-c.done, withMargin(count>>c.prefix), mostRead)
		if *buffer, err = c.entry.fingerprints(*buffer, c.Group, c.done, piece); err != nil {
			return err
		}
		within := int64(sort.Search(int(piece), func(i int) bool { return binary.LittleEndian.Uint64((*buffer)[8*i:])>>(64-c.prefix) > slice }))
		use((*buffer)[:8*within])
		c.done += within
		if within < piece {
			break
		}
	}
	return nil
}
