package event

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

func unpackAll(packed Packed) (events []Event) {
	for one := range packed.All() {
		var e Event
		one.Unpack(&e)
		events = append(events, e)
	}
	return events
}

func TestPackedEventsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.Make[Event](), 0, 5).Draw(t, "events")
		var packed Packed
		for i := range want {
			want[i].Turn &= math.MaxInt64 // segments count from 1
			packed = want[i].Append(packed)
		}
		if diff := cmp.Diff(want, unpackAll(packed), cmpopts.EquateEmpty()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestReadingsComeBack(t *testing.T) {
	want := []Reading{
		{Meter: 300, Outcome: Unreadable, Group: []byte("g"), Value: make([]byte, 200)},
		{Outcome: Absent},
	}
	var first, second Reading
	rest := second.Cut(first.Cut(want[1].Append(want[0].Append(nil))))
	if diff := cmp.Diff(want, []Reading{first, second}, cmpopts.EquateEmpty()); diff != "" || len(rest) > 0 {
		t.Errorf("%d bytes left\n%s", len(rest), diff)
	}
}

func TestOriginComesBack(t *testing.T) {
	want := Origin{Source: "a.csv", Position: "line 2", Raw: "x,y"}
	if got := UnpackOrigin(want.Append(nil)); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
