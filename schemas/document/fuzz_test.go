package document

import (
	"cmp"
	"fmt"
	"reflect"
	"testing"

	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
)

func FuzzBlock(f *testing.F) {
	f.Add("id", "party", "1844674407370955.1615", "-0.06", int32(-1), int64(-1), uint8(7))
	f.Add("", "\x00", "1844674407370955.1614", "none", int32(20500), int64(1), uint8(0))
	f.Fuzz(func(t *testing.T, id, text, amount, other string, day int32, at int64, flags uint8) {
		number := func(text string) Optional {
			if d, err := decimal.Parse([]byte(text)); err == nil {
				return Some(d)
			}
			return Optional{}
		}
		want := Version{
			Kind:     Kind(flags % 3),
			ID:       id,
			Stored:   flags&4 > 0,
			Position: Position{Version: number(other), Log: amount + text, SnapshotAt: at},
			Source:   Source(at),
			Mapping:  int64(day),
			Content: Content{
				Deleted:  flags&8 > 0,
				PartyID:  text,
				Date:     calendar.Day(day),
				Amount:   number(amount).Decimal,
				Currency: other,
				Status:   id + text,
				TaxRate:  number(other + "1"),
				Columns:  amount,
			},
		}
		block := Block(want.Append(want.Append(nil)))
		for range 2 {
			var got Version
			block.Version(string(want.AppendKey(nil)), &got)
			if got != want {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
		if block != "" {
			t.Errorf("%d bytes are left", len(block))
		}
	})
}

// A place is stored as text, and must read as it was.
func FuzzStoredPlace(f *testing.F) {
	f.Add("mysql-bin.000003", "3E11FA47-71ca:1-5:9, b:tag:2", int64(4), true)
	f.Add("/var/log/my bin.1000000", "0-1-99", int64(-1), false)
	f.Add(" .0", "0-1-99", int64(103), false)
	f.Fuzz(func(t *testing.T, file, gtids string, n int64, snapshot bool) {
		want := Log{Offset: n, Row: n / 2, Server: n / 3, Time: n / 5, Snapshot: snapshot}
		if want.SetFile(file) != nil || gtids != "" && want.SetGTIDs(gtids) != nil {
			return
		}
		if got := parseLog(want.String()); !reflect.DeepEqual(got, want) {
			t.Errorf("%+v is stored as %q, which reads as %+v", want, want.String(), got)
		}
	})
}

// Of two places on one server, the later is that of the higher numbers, however many digits they have.
func FuzzOrderOfPlaces(f *testing.F) {
	f.Add(uint32(999999), uint32(900), uint32(0), uint32(1000000), uint32(4), uint32(0), true)
	f.Fuzz(func(t *testing.T, file, offset, row, otherFile, otherOffset, otherRow uint32, withGTID bool) {
		at := func(party string, file, offset, row uint32) *Version {
			l := Log{Offset: int64(offset), Row: int64(row), Server: 1}
			err := l.SetFile(fmt.Sprintf("bin.%06d", file))
			if withGTID {
				err = cmp.Or(err, l.SetGTIDs(fmt.Sprint("old:1-", uint64(file)<<24+uint64(offset>>8))))
			}
			if err != nil {
				t.Fatal(err)
			}
			return &Version{Content: Content{PartyID: party}, Position: Position{Log: l.String()}}
		}
		a := at("a", file, offset, row)
		b := at("b", otherFile, otherOffset, otherRow)
		got := resolver.Resolve([]*Version{a, b})
		order := cmp.Or(cmp.Compare(file, otherFile), cmp.Compare(offset, otherOffset), cmp.Compare(row, otherRow))
		if order > 0 && got.Current != a || order < 0 && got.Current != b || (order == 0) != (got.Rivals != nil) {
			t.Errorf("of %v and %v: got %v, with the rivals %v", a, b, got.Current, got.Rivals)
		}
	})
}
