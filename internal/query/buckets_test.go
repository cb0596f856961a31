package query

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/schemas/calendar"
)

func TestBucketsThatAreCutOrHaveNotEndedAreNotWhole(t *testing.T) {
	midnight := time.Date(2026, 3, 12, 0, 0, 0, 0, time.UTC)
	hour := func(n int) int64 { return midnight.Add(time.Duration(n) * time.Hour).UnixNano() }
	now := func() time.Time { return time.Unix(0, hour(100)) }
	a := &Answers{days: calendar.Calendar{Window: time.Minute}, options: Options{Now: now}}
	for _, c := range []struct {
		from, to int // in hours
		by       Bucket
		whole    []bool
	}{
		{0, 48, Day, []bool{true, true}},
		{13, 61, Day, []bool{false, true, false}},
		{0, 5, Day, []bool{false}},
		{72, 120, Day, []bool{true, false}},
		{13, 15, Hour, []bool{true, true}},
		{0, 48, Month, []bool{false}},
		{13, 61, Total, []bool{true}},
	} {
		edges, err := a.edges(calendar.Span{From: hour(c.from), To: hour(c.to)}, c.by, time.UTC)
		if err != nil {
			t.Fatal(err)
		}
		q := &query{edges: edges, whole: a.wholeBuckets(edges, c.by, time.UTC)}
		var got []bool
		for bucket := range len(edges) - 1 {
			got = append(got, !q.place(&total{bucket: bucket}, time.UTC).Partial)
		}
		if diff := cmp.Diff(c.whole, got); diff != "" {
			t.Errorf("hours %d to %d by %s: %s", c.from, c.to, c.by, diff)
		}
	}
}

func TestBucketsFollowTheClocks(t *testing.T) {
	a := &Answers{days: calendar.Calendar{Window: time.Minute}}
	for _, c := range []struct {
		zone, from string
		by         Bucket
		minutes    []int // of each bucket
	}{
		{"America/Los_Angeles", "2025-03-08T08:00:00Z", Day, []int{24 * 60, 23 * 60, 24 * 60}},
		{"America/Los_Angeles", "2025-11-02T07:00:00Z", Day, []int{25 * 60, 24 * 60}},
		{"America/Los_Angeles", "2025-11-02T08:00:00Z", Hour, []int{60, 60, 60}},
		{"America/Sao_Paulo", "2018-11-03T03:00:00Z", Day, []int{24 * 60, 23 * 60}}, // which had no midnight
		{"Australia/Lord_Howe", "2025-04-05T13:00:00Z", Hour, []int{60, 90, 60}},
		{"Asia/Kathmandu", "2026-03-12T08:00:00Z", Hour, []int{15, 60, 5}},
		{"Europe/Budapest", "2024-12-31T22:00:00Z", Month, []int{60, 31 * 24 * 60, 1}},
	} {
		zone, zoneErr := time.LoadLocation(c.zone)
		from, err := time.Parse(time.RFC3339, c.from)
		if zoneErr != nil || err != nil {
			t.Fatal(zoneErr, err)
		}
		want := []int64{from.UnixNano()}
		for i, minutes := range c.minutes {
			want = append(want, want[i]+int64(minutes)*int64(time.Minute))
		}
		got, err := a.edges(calendar.Span{From: want[0], To: want[len(want)-1]}, c.by, zone)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s from %s by %s: %v %s", c.zone, c.from, c.by, err, diff)
		}
	}
}
