package index

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
)

// entryOf puts a group before the given one, so that offsets matter.
func entryOf(fingerprints []uint64) *Entry {
	e := &Entry{Groups: []Group{{Count: 1}, {Count: int64(len(fingerprints))}}, content: make([]byte, 8)}
	for _, fingerprint := range slices.Sorted(slices.Values(fingerprints)) {
		e.content = binary.LittleEndian.AppendUint64(e.content, fingerprint)
	}
	return e
}

func randoms(random *rand.Rand, count int) []uint64 {
	all := make([]uint64, count)
	for i := range all {
		all[i] = random.Uint64()
	}
	return all
}

func TestASearchFindsTheSameAtAnyBound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	edges := []uint64{0, 1<<63 - 1, 1 << 63, 1 << 62, math.MaxUint64}
	crowd := slices.Repeat([]uint64{1 << 61}, 2000) // more than one read of a slice takes
	first := randoms(random, 3000)
	second := slices.Concat(edges, []uint64{1<<61 + 2}, randoms(random, 200))
	entries := []*Entry{entryOf(first), entryOf(slices.Concat(second, crowd))}
	var others, want []Place
	for _, shared := range slices.Concat(first[:50], second[:50]) {
		own := slices.Concat(randoms(random, 500), slices.Repeat([]uint64{1<<61 - 2}, 1000))
		with := Place{len(entries), 1}
		without := Place{len(entries) + 1, 1}
		entries = append(entries, entryOf(append(own, shared)), entryOf(own))
		others = append(others, with, without)
		want = append(want, with)
	}
	for _, limit := range []int64{mostAsked, 3000, 700, 20} {
		got, err := search(entries, []Place{{0, 1}, {1, 1}}, others, limit)
		slices.SortFunc(got, func(a, b Place) int { return a.File - b.File })
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("at %d a time: got %v, %v; want %v", limit, got, err, want)
		}
	}
}

func TestASliceSpreadsOverItsSet(t *testing.T) {
	var packed []byte
	for _, fingerprint := range randoms(rand.New(rand.NewPCG(3, 4)), 3000) {
		packed = binary.LittleEndian.AppendUint64(packed, fingerprint>>5)
	}
	s := newSet(packed, 5)
	for _, part := range [][]uint64{s.slots[:1000], s.slots[3000:], s.filter[900:]} {
		if slices.Max(part) == 0 {
			t.Error("the fingerprints crowd at the start")
		}
	}
}

func TestABoundedSearchNeverGathersAllThatIsAsked(t *testing.T) {
	const count = 400_000
	entries := []*Entry{entryOf(randoms(rand.New(rand.NewPCG(5, 6)), count)), entryOf([]uint64{7})}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := search(entries, []Place{{0, 1}}, []Place{{1, 1}}, count/32)
	runtime.ReadMemStats(&after)
	// The slices' sets, one after another, come to 14 bytes each. Gathering all would add 8 or more.
	if each := (after.TotalAlloc - before.TotalAlloc) / count; err != nil || each > 18 {
		t.Errorf("allocated %d bytes for each fingerprint: %v", each, err)
	}
}
