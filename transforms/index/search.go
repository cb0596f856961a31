package index

import (
	"encoding/binary"
	"maps"
	"math"
	"math/bits"
	"slices"
	"sort"
	"time"

	"tallyline/io/parcel"
	"tallyline/schemas/calendar"
)

// AnyAge is a horizon that reaches every arrival.
const AnyAge = 100 * 365 * 24 * time.Hour

const (
	// mostAsked is about how many identities a search holds at a time. Each takes 21 bytes.
	mostAsked = 32_000_000
	// mostRead is how many are read at a time.
	mostRead = 1 << 20
)

// Search looks for the identities of some groups in others. It reaches those that arrived within a
// horizon of them and, where either side holds corrections, those of any age.
//
// To bound its memory, it goes through the range of identities in equal parts. The leading bits of
// an identity are the number of its part.
type Search struct {
	asked    []*Group
	count    int64 // of their identities
	corrects bool
	near     calendar.Spans // the arrivals within the horizon of their originals
	horizon  time.Duration

	partBits int
	cursors  []*cursor // over asked
	set      *set      // the asked identities of the current part
	gathered []byte    // the same, packed
	buffers  [][]byte  // one for each worker
}

// Match is the identities that a group shares with the asked ones.
type Match struct {
	Source     string
	Identities []uint64
	// Arrivals is when another delivery of them would matter to the group's.
	Arrivals calendar.Span
}

// NewSearch returns a search for the identities of the asked groups.
func NewSearch(asked []*Group, horizon time.Duration) *Search {
	return newSearch(asked, horizon, mostAsked)
}

// newSearch takes as many parts as leave about limit identities in each.
func newSearch(asked []*Group, horizon time.Duration, limit int64) *Search {
	s := &Search{asked: asked, horizon: horizon, buffers: make([][]byte, parcel.Workers())}
	var near []calendar.Span
	sorted := true
	for _, g := range asked {
		s.count += g.Count
		sorted = sorted && !g.Entry.unsorted
		if g.Corrections {
			s.corrects = true
		} else {
			near = append(near, s.reachOf(g))
		}
	}
	s.near = calendar.Union(near...)
	if sorted { // unsorted ones are in memory anyway
		s.partBits = bits.Len64(uint64(max(s.count-1, 0) / limit))
	}
	return s
}

// reachOf returns the arrivals at which another delivery would matter to a group's.
func (s *Search) reachOf(g *Group) calendar.Span {
	if g.Corrections {
		return calendar.Always
	}
	arrivals := g.Entry.Arrivals
	return calendar.Span{From: arrivals.From - int64(s.horizon), To: arrivals.To + int64(s.horizon)}
}

func (s *Search) reaches(g *Group) bool {
	return s.corrects || g.Corrections || len(s.near.Intersect(calendar.Spans{g.Entry.Arrivals})) > 0
}

// Sharing returns those of the other groups that hold an asked identity.
func (s *Search) Sharing(others []*Group) ([]*Group, error) {
	found, err := s.compare(others, 1)
	var groups []*Group
	for _, c := range found {
		groups = append(groups, c.group)
	}
	return groups, err
}

// Matches returns the asked identities that each of the other groups holds, if any.
func (s *Search) Matches(others []*Group) ([]Match, error) {
	found, err := s.compare(others, math.MaxInt)
	var matches []Match
	for _, c := range found {
		matches = append(matches, Match{
			Source:     c.group.Entry.Source,
			Identities: c.shared,
			Arrivals:   s.reachOf(c.group),
		})
	}
	return matches, err
}

// compare returns a cursor for each group that shares identities, with up to most of them.
func (s *Search) compare(others []*Group, most int) ([]*cursor, error) {
	others = slices.DeleteFunc(slices.Clone(others), func(g *Group) bool { return !s.reaches(g) })
	if len(s.asked) == 0 || len(others) == 0 {
		return nil, nil
	}
	cursors, err := s.open(others)
	if err != nil {
		return nil, err
	}
	unfinished := slices.Clone(cursors)
	for part := uint64(0); part < 1<<s.partBits && len(unfinished) > 0; part++ {
		if err := s.loadPart(part); err != nil {
			return nil, err
		}
		err := parcel.Share(unfinished, func(worker int, c *cursor) error {
			return c.read(part, &s.buffers[worker], func(packed []byte) {
				c.shared = s.set.appendHeld(c.shared, packed, most)
			})
		})
		if err != nil {
			return nil, err
		}
		unfinished = slices.DeleteFunc(unfinished, func(c *cursor) bool { return len(c.shared) == most })
	}
	return slices.DeleteFunc(cursors, func(c *cursor) bool { return len(c.shared) == 0 }), nil
}

// loadPart fills the set. Parts are loaded in order, and an only part stays for later comparisons.
func (s *Search) loadPart(part uint64) (err error) {
	if s.partBits == 0 && s.set != nil {
		return nil
	}
	if part == 0 {
		if s.cursors, err = s.open(s.asked); err != nil {
			return err
		}
	}
	if s.partBits == 0 {
		var count int64 // again, since open may have rebuilt entries
		for _, g := range s.asked {
			count += g.Count
		}
		s.set = newSet(int(count), 0)
		return s.readAsked(part, s.set.add)
	}
	// The set needs the part's size, which shows only once it has been read.
	s.set = nil
	s.gathered = slices.Grow(s.gathered[:0], int(identityBytes*withMargin(s.count>>s.partBits)))
	err = s.readAsked(part, func(packed []byte) { s.gathered = append(s.gathered, packed...) })
	s.set = newSet(len(s.gathered)/identityBytes, s.partBits)
	s.set.add(s.gathered)
	return err
}

func (s *Search) readAsked(part uint64, use func(packed []byte)) error {
	for _, c := range s.cursors {
		if err := c.read(part, &s.buffers[0], use); err != nil {
			return err
		}
	}
	return nil
}

// withMargin adds what a part may have by chance beyond its even share.
func withMargin(count int64) int64 { return count + count/32 + 256 }

// open checks the stored identities of some groups, and returns a cursor at the start of each.
func (s *Search) open(groups []*Group) ([]*cursor, error) {
	cursors := make([]*cursor, len(groups))
	unchecked := map[*Entry]bool{}
	for i, g := range groups {
		cursors[i] = &cursor{group: g, partBits: s.partBits}
		if g.Entry.rebuild != nil {
			unchecked[g.Entry] = true
		}
	}
	err := parcel.Share(slices.Collect(maps.Keys(unchecked)), func(_ int, e *Entry) error { return e.repair() })
	return cursors, err
}

// cursor reads a group part by part.
type cursor struct {
	group    *Group
	partBits int
	done     int64
	shared   []uint64
}

// read passes the identities of the next part to use, in one or more pieces.
func (c *cursor) read(part uint64, buffer *[]byte, use func(packed []byte)) error {
	if e := c.group.Entry; e.unsorted { // those of other parts match nothing
		use(e.packed)
		return nil
	}
	for count := c.group.Count; c.done < count; {
		size := min(count-c.done, withMargin(count>>c.partBits), mostRead)
		packed, err := c.group.read(buffer, c.done, size)
		if err != nil {
			return err
		}
		inPart := sort.Search(int(size), func(i int) bool {
			return binary.LittleEndian.Uint64(packed[identityBytes*i:])>>(64-c.partBits) > part
		})
		use(packed[:identityBytes*inPart])
		c.done += int64(inPart)
		if int64(inPart) < size {
			break
		}
	}
	return nil
}
