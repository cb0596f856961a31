package document

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"tallyline/schemas/decimal"
)

var resolver = Resolver{
	Servers: []string{"old", "new", "old:1000"},
	Party:   func(v *Version) string { return v.PartyID },
}

func TestWhichPositionIsLater(t *testing.T) {
	for _, c := range []struct {
		earlier, later string
		comparable     bool
	}{
		{"file=b.000009 pos=900 server=1", "file=b.000010 pos=4 server=1", true},
		{"file=b.000009 pos=4 server=1 row=9", "file=b.000009 pos=4 server=1 row=10", true},
		{"file=b.000009 pos=4 snapshot", "file=b.000009 pos=4 server=1", true},
		{"file=b.000009 pos=4 server=1 ms=1", "file=b.000009 pos=5 ms=2 snapshot", true},
		{"file=b.000009 pos=4 ms=1 snapshot", "gtid=new:1 file=b.000001 pos=4 server=2 ms=2", true},
		{"gtid=old:900 file=b.000009 pos=4 server=1", "gtid=new:1 file=b.000001 pos=4 server=2", true},
		{"file=b.000900 pos=4 ms=1 snapshot", "file=b.000002 pos=4 ms=70000 snapshot", true},
		{"file=b.000009 pos=4 ms=60000 snapshot", "file=b.000009 pos=5 server=1 ms=1", true},
		{"gtid=old:7 file=b.000900 pos=4 server=1 ms=1", "file=b.000002 pos=4 ms=70000 snapshot", false},
		{"gtid=x:1-9", "gtid=x:1-9,y:1-2", true},
		{"gtid=0-1-99", "gtid=0-2-100", true},
		{"", "gtid=x:1", true},
		{"gtid=new:7", "gtid=old:1000", true}, // back on the old server
		{"gtid=old:9 file=b.1 ms=60000", "gtid=new:1 file=b.1 ms=1", true},
		{"gtid=new:1 file=b.1 ms=1", "gtid=old:9 file=b.1 ms=70000", false}, // likewise, but the list does not say so
		{"gtid=x:1-9", "gtid=x:1-9:tag:1-2", true},
		{"gtid=x:9", "gtid=x:tag:1", false},
		{"gtid=old:9", "gtid=unlisted:1", false},
		{"file=b.000009 pos=4 server=1", "file=b.000001 pos=4 server=2", false},
		{"file=b.000009 pos=4 server=1 ms=1", "file=b.000001 pos=4 server=1 ms=70000", true}, // after a reset
		{"file=b.000001 pos=4 server=1 ms=60000", "file=b.000001 pos=5 server=1 ms=1", true},
		{"file=a.000001 pos=4 server=1", "file=b.000002 pos=4 server=1", false},
	} {
		earlier := &Version{Content: Content{PartyID: "z"}, Position: Position{Log: c.earlier}}
		later := &Version{Position: Position{Log: c.later}}
		for _, order := range [][]*Version{{earlier, later}, {later, earlier}} {
			if got := resolver.Resolve(order).Current; c.comparable && got != later || !c.comparable && got != nil {
				t.Errorf("%+v: got %v", c, got)
			}
		}
	}
}

func TestADeletedRowStaysEndedWhenItsIDIsUsedAgain(t *testing.T) {
	at := func(c Content, version int64, log string) *Version {
		return &Version{Content: c, Position: Position{Version: Some(decimal.FromInt(version)), Log: log}}
	}
	rapid.Check(t, func(t *rapid.T) {
		again := at(Content{Amount: decimal.FromInt(200)}, rapid.Int64Range(1, 4).Draw(t, "version"),
			"file=b.2 pos=900 server=1")
		all := []*Version{
			at(Content{Amount: decimal.FromInt(1000)}, 3, ""),
			at(Content{Deleted: true}, 3, "file=b.2 pos=100 server=1"),
			again,
		}
		var got Resolution
		for _, v := range rapid.Permutation(all).Draw(t, "order") {
			got = resolver.Resolve(append(got.Kept, v))
		}
		if got.Current != again || got.Rivals != nil {
			t.Fatalf("got %v, with the rivals %v", got.Current, got.Rivals)
		}
	})
}

func TestResolvingSomeAtATimeGivesTheSame(t *testing.T) {
	version := rapid.Custom(func(t *rapid.T) *Version {
		small := func() int { return rapid.IntRange(1, 3).Draw(t, "n") }
		v := &Version{Content: Content{Amount: decimal.FromInt(int64(small()))}}
		if small() == 1 {
			v.Content = rapid.SampledFrom([]Content{{Deleted: true}, Blank}).Draw(t, "deletion")
		}
		v.Position.Log = rapid.SampledFrom([]string{
			"",
			"",
			fmt.Sprint("gtid=old:", small()),
			fmt.Sprint("gtid=new:", small(), " row=", small()),
			"gtid=other:1",
			fmt.Sprint("gtid=old:", small(), " file=b.1 pos=", small()),
			fmt.Sprint("file=b.", small(), " server=", small()),
			"file=b.2 snapshot",
			fmt.Sprint("file=b.", small(), " ms=", small()*50_000, " snapshot"),
			fmt.Sprint("file=b.", small(), " server=1 ms=", small()*50_000),
		}).Draw(t, "log")
		if small() == 1 {
			v.Position.Version = Some(decimal.FromInt(int64(small())))
		} else if v.Position.Log == "" {
			v.Position.SnapshotAt = int64(small())
		}
		v.Source = Source(small())
		return v
	})
	outcome := func(r Resolution) string { return fmt.Sprint(r.Current, r.Rivals) }
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(version, 1, 12).Draw(t, "versions")
		var stepwise Resolution
		for _, v := range rapid.Permutation(slices.Concat(all, all)).Draw(t, "order") {
			stepwise = resolver.Resolve(append(stepwise.Kept, v))
		}
		if atOnce := outcome(resolver.Resolve(all)); atOnce != outcome(stepwise) {
			t.Fatalf("at once %s, but one by one %s", atOnce, outcome(stepwise))
		}
	})
}
