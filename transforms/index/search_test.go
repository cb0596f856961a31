package index

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/schemas/calendar"
)

// sortedGroup is as an archive's. Another group comes before it, so that offsets matter.
func sortedGroup(identities []uint64) *Group {
	e := &Entry{
		Arrivals: calendar.Span{From: 1, To: 2},
		Groups:   []*Group{{Count: 1}, {Count: int64(len(identities))}},
		packed:   appendPacked(make([]byte, identityBytes), slices.Sorted(slices.Values(identities))),
	}
	e.layOut()
	return e.Groups[1]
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
	crowd := slices.Repeat([]uint64{1 << 61}, 2000) // more than one read of a part takes
	first := randoms(random, 3000)
	second := slices.Concat(edges, []uint64{1<<61 + 2}, randoms(random, 200))
	asked := []*Group{sortedGroup(first), sortedGroup(slices.Concat(second, crowd))}

	shared := slices.Concat(first[:50], second[:50])
	var others, want []*Group
	for i, identity := range shared {
		group := sortedGroup
		if i%3 == 2 { // as a warehouse's
			group = NewGroup
		}
		own := slices.Concat(randoms(random, 500), slices.Repeat([]uint64{1<<61 - 2}, 1000))
		with := group(append(own, identity))
		others = append(others, with, group(own))
		want = append(want, with)
	}
	for _, limit := range []int64{mostAsked, 3000, 700, 20} {
		search := newSearch(asked, time.Hour, limit)
		got, err := search.Sharing(others)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("at %d a time: got %v, %v; want %v", limit, got, err, want)
		}
		matches, err := search.Matches(others)
		var identities []uint64
		for _, match := range matches {
			identities = append(identities, match.Identities...)
		}
		if err != nil || !slices.Equal(identities, shared) {
			t.Errorf("at %d a time: got %v, %v; want %v", limit, identities, err, shared)
		}
	}
}

func TestASearchReachesTheHorizonAndCorrectionsOfAnyAge(t *testing.T) {
	const horizon, day, corrections = 10, calendar.Day(1), calendar.Day(0)
	block := func(source string, day calendar.Day, arrival int64) *Entry {
		return blockEntry(source, day, calendar.Span{From: arrival, To: arrival + 1}, appendPacked(nil, []uint64{7}))
	}
	others := GroupsOf([]*Entry{block("near", day, 110), block("far", day, 111), block("void", corrections, 900)})
	near := Match{Source: "near", Identities: []uint64{7}, Arrivals: calendar.Span{From: 100, To: 121}}
	far := Match{Source: "far", Identities: []uint64{7}, Arrivals: calendar.Span{From: 101, To: 122}}
	void := Match{Source: "void", Identities: []uint64{7}, Arrivals: calendar.Always}

	for asked, want := range map[calendar.Day][]Match{day: {near, void}, corrections: {near, far, void}} {
		got, err := NewSearch(block("", asked, 100).Groups, horizon).Matches(others)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("asked on day %d: %v (-want +got):\n%s", asked, err, diff)
		}
	}
}

func TestAPartSpreadsOverItsSet(t *testing.T) {
	identities := randoms(rand.New(rand.NewPCG(3, 4)), 3000)
	for i := range identities {
		identities[i] >>= 5
	}
	s := newSet(len(identities), 5)
	s.add(appendPacked(nil, identities))
	for _, stretch := range [][]uint64{s.slots[:1000], s.slots[3000:], s.filter[900:]} {
		if slices.Max(stretch) == 0 {
			t.Error("the identities crowd at the start")
		}
	}
}

func TestABoundedSearchNeverGathersAllThatIsAsked(t *testing.T) {
	const count = 400_000
	asked := []*Group{sortedGroup(randoms(rand.New(rand.NewPCG(5, 6)), count))}
	others := []*Group{sortedGroup([]uint64{7})}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	search := newSearch(asked, time.Hour, count/32)
	_, err := search.Sharing(others)
	runtime.ReadMemStats(&after)
	// The parts' sets, one after another, come to 14 bytes each. Gathering all would add 8 or more.
	if each := (after.TotalAlloc - before.TotalAlloc) / count; err != nil || each > 18 {
		t.Errorf("allocated %d bytes for each identity: %v", each, err)
	}
	if len(search.set.slots) > count/16 {
		t.Errorf("the last set has %d slots", len(search.set.slots))
	}
}
