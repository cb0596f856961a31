package rank

import (
	"bytes"
	"cmp"
	"container/heap"
	"slices"

	"tallyline/schemas/decimal"
	"tallyline/schemas/wire"
)

// Entry is one key's value in a window. An empty key is null.
type Entry struct {
	Key   []byte
	Value decimal.Sum
}

// compareEntries puts the largest value first, and ties in order of key, with null last.
func compareEntries(a, b Entry) int {
	nullLast := cmp.Compare(min(len(b.Key), 1), min(len(a.Key), 1))
	return cmp.Or(b.Value.Compare(a.Value), nullLast, bytes.Compare(a.Key, b.Key))
}

// board is a heap of the best entries of one meter and unit, with the worst of them on top.
type board struct {
	meter, size int
	unit        string
	events      int64 // behind all keys, on the board or not
	entries     []Entry
}

func (b *board) Len() int           { return len(b.entries) }
func (b *board) Less(i, j int) bool { return compareEntries(b.entries[i], b.entries[j]) > 0 }
func (b *board) Swap(i, j int)      { b.entries[i], b.entries[j] = b.entries[j], b.entries[i] }
func (b *board) Push(entry any)     { b.entries = append(b.entries, entry.(Entry)) }
func (b *board) Pop() any           { panic("entries are replaced, never removed") }

func (b *board) offer(entry Entry) {
	if len(b.entries) < b.size {
		heap.Push(b, entry)
	} else if compareEntries(entry, b.entries[0]) < 0 {
		b.entries[0] = entry
		heap.Fix(b, 0)
	}
}

type boardKey struct {
	meter int
	unit  string
}

// Boards keeps the best keys of each meter and unit. Boards of disjoint keys merge exactly. The zero
// value is ready.
type Boards struct {
	all  map[boardKey]*board
	last *board
}

func (bs *Boards) board(meter, size int, unit []byte) *board {
	if b := bs.last; b != nil && b.meter == meter && b.unit == string(unit) {
		return b
	}
	key := boardKey{meter, string(unit)}
	bs.last = bs.all[key]
	if bs.last == nil {
		if bs.all == nil {
			bs.all = map[boardKey]*board{}
		}
		bs.last = &board{meter: meter, size: size, unit: key.unit}
		bs.all[key] = bs.last
	}
	return bs.last
}

// Offer takes a key's whole value, for a board of the given size. It does not copy the key.
func (bs *Boards) Offer(meter, size int, unit []byte, entry Entry, events int64) {
	b := bs.board(meter, size, unit)
	b.events += events
	b.offer(entry)
}

// Append packs the boards. Packed boards may be joined end to end.
func (bs *Boards) Append(dst []byte) []byte {
	var entries []byte
	for _, b := range bs.all {
		for _, n := range [...]int64{int64(b.meter), int64(b.size), b.events} {
			dst = wire.AppendUint(dst, uint64(n))
		}
		entries = entries[:0]
		for _, entry := range b.entries {
			entries = entry.Value.AppendBytes(wire.AppendBytes(entries, entry.Key))
		}
		dst = wire.AppendBytes(wire.AppendBytes(dst, b.unit), entries)
	}
	return dst
}

// packedBoard is one board as Append wrote it.
type packedBoard struct {
	meter, size, events uint64
	unit, entries       []byte
}

func (b *packedBoard) cut(packed []byte) (rest []byte) {
	for _, n := range [...]*uint64{&b.meter, &b.size, &b.events} {
		*n, packed = wire.CutUint(packed)
	}
	b.unit, packed = wire.CutBytes(packed)
	b.entries, rest = wire.CutBytes(packed)
	return rest
}

// Merge takes what Append wrote, without copying it.
func (bs *Boards) Merge(packed []byte) {
	for from := (packedBoard{}); len(packed) > 0; {
		packed = from.cut(packed)
		b := bs.board(int(from.meter), int(from.size), from.unit)
		b.events += int64(from.events)
		for rest := from.entries; len(rest) > 0; rest = rest[decimal.SumSize:] {
			var key []byte
			key, rest = wire.CutBytes(rest)
			b.offer(Entry{Key: key, Value: decimal.SumFromBytes(rest)})
		}
	}
}

// eventsOf returns the number of events behind what Append wrote.
func eventsOf(packed []byte) (events uint64) {
	for b := (packedBoard{}); len(packed) > 0; events += b.events {
		packed = b.cut(packed)
	}
	return events
}

func (b *board) ranked() []Entry { return slices.SortedFunc(slices.Values(b.entries), compareEntries) }
