package aggregate

import (
	"github.com/zeebo/xxh3"

	"tallyline/io/parcel"
	"tallyline/schemas/measure"
)

// A window's partials are packed once they reach windowBytes. All windows' are packed once the spools
// of all cores together hold spoolBytes.
const (
	windowBytes = 2 << 20
	spoolBytes  = 128 << 20
)

// spool gathers a combiner's partials by window, and packs them into parcels.
type spool struct {
	aggregations []*measure.Aggregation
	store        *parcel.Store
	router       *parcel.Router
	maxBytes     int // its share of spoolBytes

	windows map[int64]*spooled
	last    *spooled
	size    int
	packed  []addressed
	err     error
}

type spooled struct {
	window   int64
	partials []byte
}

type addressed struct {
	shard  int
	parcel parcel.Parcel
}

func (s *spool) add(window int64, packed []byte) {
	if s.last == nil || s.last.window != window {
		s.last = s.windows[window]
		if s.last == nil {
			s.last = &spooled{window: window}
			s.windows[window] = s.last
		}
	}
	s.last.partials = append(s.last.partials, packed...)
	s.size += len(packed)
	if len(s.last.partials) >= windowBytes {
		s.pack(s.last)
	}
	if s.size >= s.maxBytes {
		_ = s.packAll() // Drain's call returns the same error
	}
}

func (s *spool) packAll() error {
	for _, w := range s.windows {
		s.pack(w)
	}
	clear(s.windows)
	s.last = nil
	return s.err
}

func (s *spool) pack(w *spooled) {
	var p partial
	for rest := w.partials; len(rest) > 0; {
		packed := rest
		_, rest = p.cut(rest, s.aggregations)
		s.router.Add(xxh3.Hash(p.series), packed[:len(packed)-len(rest)])
	}
	s.size -= len(w.partials)
	w.partials = w.partials[:0]
	err := s.router.Flush(s.store, func(shard int, p parcel.Parcel) {
		p.Window = w.window
		s.packed = append(s.packed, addressed{shard, p})
	})
	if s.err == nil {
		s.err = err
	}
}
