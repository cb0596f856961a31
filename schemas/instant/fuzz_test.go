package instant

import (
	"math/big"
	"regexp"
	"strings"
	"testing"
	"time"
)

// The short way must accept nothing that the standard library refuses.
func FuzzShortWay(f *testing.F) {
	for _, seed := range []string{
		"2026-03-12T08:15:30.123456789Z", "2026-02-28 23:59:59", "2200-01-01T00:00:01Z", "2026-03-12T8:15:30Z",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := (&Parser{Zone: time.UTC}).parseUTC([]byte(text))
		if !ok {
			return
		}
		want, err := time.Parse("2006-01-02T15:04:05", strings.Replace(strings.TrimSuffix(text, "Z"), " ", "T", 1))
		if err == nil {
			_, err = checked(want)
		}
		if err != nil || got != want.UnixNano() {
			t.Errorf("%q: got %s, want %s, %v", text, Format(got), want, err)
		}
	})
}

// Each spelling of a time that names its offset reads as that time, in any zone and after any other.
func FuzzSpellings(f *testing.F) {
	f.Add(int64(1773303330), uint16(0), uint16(700), int8(22))
	zone, err := time.LoadLocation("America/Los_Angeles")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, seconds int64, before, spelling uint16, quarters int8) {
		at := time.Unix(seconds, 0).In(time.FixedZone("", int(quarters%57)*15*60))
		layout := layouts[int(spelling)%len(layouts)]
		if at.Year() <= 2000 || at.Year() >= 2199 || !strings.Contains(layout, "Z07") {
			return
		}
		want, err := time.Parse(layout, at.Format(layout))
		if err != nil {
			return
		}
		p := &Parser{Zone: zone}
		read(p, at.Format(layouts[int(before)%len(layouts)]))
		if got := read(p, at.Format(layout)); got != Format(want.UnixNano()) {
			t.Errorf("%q, spelled as %q: got %s, want %s", at.Format(layout), layout, got, want.UTC())
		}
	})
}

var epochNumber = regexp.MustCompile(`^\d+(\.\d{1,18})?$`)

// An epoch number is a time in the one unit that puts it between 2000 and 2200.
func FuzzEpoch(f *testing.F) {
	for _, seed := range []string{
		"1780586634.1", "946684800000", "7258118400000000", "1780586634123456789.9", "99999999999", "45000",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !epochNumber.MatchString(text) {
			return
		}
		var want int64
		for _, unit := range []int64{1e9, 1e6, 1e3, 1} {
			exact, _ := new(big.Rat).SetString(text)
			exact.Mul(exact, big.NewRat(unit, 1))
			if nanos := new(
				big.Int,
			).Quo(exact.Num(), exact.Denom()); nanos.IsInt64() && nanos.Int64() >= earliest.UnixNano() &&
				nanos.Int64() <= latest.UnixNano() {
				want = nanos.Int64()
			}
		}
		if got, err := (&Parser{Zone: time.UTC}).Parse([]byte(text)); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	})
}
