package event

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// The seed is short, because the fuzzer counts no runs while it shrinks an input, which takes quadratic time.
func FuzzBlock(f *testing.F) {
	f.Add(int64(math.MinInt64), int64(math.MaxInt64), uint32(300), []byte("tenant"), []byte("value"), "line 2")
	f.Fuzz(func(t *testing.T, occurred, arrival int64, n uint32, tenant, value []byte, text string) {
		readings := []Reading{{Meter: int(n), Outcome: Outcome(n % 3), Group: tenant, Value: value}, {Group: value}}
		origin := Origin{Source: string(tenant), Position: text, Raw: string(value)}
		want := []Event{{
			Fingerprint: Fingerprint{Hi: uint64(arrival), Lo: uint64(occurred)},
			Kind:        Kind(n % 3),
			Occurred:    occurred,
			Arrival:     arrival,
			Content:     ^n,
			File:        n,
			Turn:        arrival & math.MaxInt64,
			Missed:      n&1 == 1,
			Tenant:      tenant,
			Readings:    readings[1].Append(readings[0].Append(nil)),
			Trailer:     origin.Append(nil),
		}, {Tenant: value}}
		got := unpackAll(want[1].Append(want[0].Append(nil)))
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
		if diff := cmp.Diff(readings, slices.Collect(got[0].EachReading), cmpopts.EquateEmpty()); diff != "" {
			t.Error(diff)
		}
		if got := UnpackOrigin(got[0].Trailer); got != origin {
			t.Errorf("the origin is %q, want %q", got, origin)
		}
	})
}
