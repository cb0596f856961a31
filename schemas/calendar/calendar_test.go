package calendar

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func in(zone string) Calendar {
	location, err := time.LoadLocation(zone)
	if err != nil {
		panic(err)
	}
	return Calendar{Window: time.Minute, Lateness: 3 * time.Minute, Zone: location}
}

func at(text string) int64 {
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		panic(err)
	}
	return t.UnixNano()
}

func TestBillingDays(t *testing.T) {
	for _, c := range []struct {
		zone, instant, day string
		hours              float64
	}{
		{"UTC", "2026-02-01T00:00:00Z", "2026-02-01", 24},
		{"UTC", "2026-01-31T23:59:59.999999999Z", "2026-01-31", 24},
		{"Europe/Budapest", "2024-12-31T23:30:00Z", "2025-01-01", 24},
		{"America/Los_Angeles", "2025-03-09T20:00:00Z", "2025-03-09", 23},
		{"America/Los_Angeles", "2025-11-03T07:59:59Z", "2025-11-02", 25},
		{"America/Sao_Paulo", "2018-11-04T03:00:00Z", "2018-11-04", 23}, // has no midnight
		{"America/Havana", "2025-11-02T04:00:00Z", "2025-11-02", 25},    // has two
		{"Australia/Lord_Howe", "2025-10-05T00:00:00Z", "2025-10-05", 23.5},
		{"Pacific/Kiritimati", "2026-03-11T10:00:00Z", "2026-03-12", 24},
	} {
		calendar := in(c.zone)
		day := calendar.Day(at(c.instant))
		span := calendar.Span(day)
		if hours := time.Duration(span.To - span.From).
			Hours(); day.String() != c.day || hours != c.hours ||
			!span.Contains(at(c.instant)) {
			t.Errorf("%+v: got %s, %v hours, %v", c, day, hours, span)
		}
		if own, wider := calendar.Days(
			span,
		), calendar.Days(Span{span.From - 1, span.To + 1}); len(own) != 1 ||
			len(wider) != 3 {
			t.Errorf("%+v: the day touches %v, and with a nanosecond on each side %v", c, own, wider)
		}
	}
}

func TestWindowEdges(t *testing.T) {
	c := in("UTC")
	start := at("2026-03-12T08:15:00Z")
	closes := at("2026-03-12T08:19:00Z")
	end := start + int64(time.Minute)
	for name, pair := range map[string][2]int64{
		"first instant":  {c.WindowStart(start), start},
		"last instant":   {c.WindowStart(end - 1), start},
		"end":            {c.WindowStart(end), end},
		"closes":         {c.Closes(start), closes},
		"not yet closed": {c.ClosedBefore(closes - 1), start},
		"closed":         {c.ClosedBefore(closes), end},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s: got %d, want %d", name, pair[0], pair[1])
		}
	}
}

func TestValidate(t *testing.T) {
	for _, c := range []struct {
		zone   string
		window time.Duration
		want   string
	}{
		{"UTC", 24 * time.Hour, ""},
		{"Asia/Kathmandu", 15 * time.Minute, ""},
		{"UTC", 0, "divides 24h"},
		{"UTC", 7 * time.Minute, "divides 24h"},
		{"UTC", 1500 * time.Millisecond, "whole seconds"},
		{"Asia/Kolkata", time.Hour, "straddle midnight"},
		{"Europe/London", 2 * time.Hour, "straddle midnight"}, // in summer only
	} {
		calendar := in(c.zone)
		calendar.Window = c.window
		if err := calendar.Validate(); (err == nil) != (c.want == "") ||
			err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

// end bounds the instants of the test below, each of which is a bit.
const end = 30

func checkSet(t *rapid.T, name string, got Spans, want uint64) {
	var length int64
	for i := range int64(end + 1) {
		length += int64(want >> i & 1)
		if held := want>>i&1 == 1; got.Contains(i) != held || held && !got.Hull().Contains(i) {
			t.Fatalf("%s = %v is wrong at %d", name, got, i)
		}
	}
	for i, s := range got {
		if s.Empty() || i > 0 && s.From <= got[i-1].To {
			t.Fatalf("%s = %v has spans that are empty or touch", name, got)
		}
	}
	if got.Length() != length {
		t.Fatalf("%s = %v has length %d, want %d", name, got, got.Length(), length)
	}
}

func TestSpansAreSetsOfInstants(t *testing.T) {
	span := rapid.Custom(func(t *rapid.T) Span {
		return Span{rapid.Int64Range(0, end).Draw(t, "from"), rapid.Int64Range(0, end).Draw(t, "to")}
	})
	bitsOf := func(spans ...Span) (bits uint64) {
		for _, s := range spans {
			for i := s.From; i < s.To; i++ {
				bits |= 1 << i
			}
		}
		return bits
	}
	rapid.Check(t, func(t *rapid.T) {
		a := rapid.SliceOfN(span, 1, 5).Draw(t, "a")
		b := rapid.SliceOfN(span, 1, 5).Draw(t, "b")
		checkSet(t, "union", Union(a...), bitsOf(a...))
		checkSet(t, "intersection", Union(a...).Intersect(Union(b...)), bitsOf(a...)&bitsOf(b...))
		checkSet(t, "difference", a[0].Without(b[0]), bitsOf(a[0])&^bitsOf(b[0]))
	})
}
