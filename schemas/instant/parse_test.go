package instant

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"
)

// read gives the time in RFC 3339, or the error.
func read(p *Parser, text string) string {
	nanos, err := p.Parse([]byte(text))
	if err != nil {
		return err.Error()
	}
	return Format(nanos)
}

func TestSpellings(t *testing.T) {
	for want, texts := range map[string][]string{
		"2026-03-12T08:15:30Z": {
			"2026-03-12T08:15:30Z", "2026-03-12t08:15:30z", "2026-03-12T13:45:30+05:30", "2026-03-11T23:15:30-09:00",
			"2026-03-12 08:15:30Z", "2026-03-12 08:15:30", " 2026-03-12T08:15:30 ", "2026-03-12 09:15:30+01",
			"2026-03-12 09:15:30 +0100",
			"2026-03-12 08:15:30 UTC", "2026/3/12 8:15:30", "12 Mar 2026 08:15:30", "March 12, 2026 8:15:30 am",
			"Thu, 12 Mar 2026 08:15:30 GMT", "20260312T081530Z", "1773303330", "1773303330000",
			"1773303330000000", "1.77330333e9",
		},
		"2026-03-12T08:15:00Z": {"2026-03-12T08:15Z", "2026-03-12 08:15", "2026-03-12T10:15+02:00"},
		"2026-03-12T00:00:00Z": {"2026-03-12", "12-Mar-2026"},
		"2026-03-12T08:15:30.123456789Z": {"2026-03-12T08:15:30.123456789Z",
			"2026-03-12T08:15:30.123456789999Z", "1773303330123456789"},
		"2026-06-04T15:23:54.1Z": {"1780586634.1", "1780586634100", "2026-06-04 15:23:54,1"},
		"2000-01-01T00:00:00Z":   {"2000-01-01T00:00:00Z", "946684800"},

		ErrAmbiguous.Error():      {"1/2/2026", "13/2/2026 08:15", "01.02.26", "1-2-2026"},
		ErrTooEarly.Error():       {"1999-12-31T23:59:59Z", "946684799", "0", "-1", "20260312"},
		errSpreadsheetDay.Error(): {"46093", "46093.34"},
		ErrTooLate.Error():        {"9999-12-31T00:00:00Z", "20260312081530", "1e19"},
		ErrUnreadable.Error(): {"", "yesterday", "2026-02-30T00:00:00Z", "2026-03-12T24:00:00Z",
			"2026-03-12T08:15:30.Z", "2026-03-12 08:15:30 PST"},
	} {
		for _, text := range texts {
			if got := read(&Parser{Zone: time.UTC}, text); got != want {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestZoneAndLayout(t *testing.T) {
	for _, c := range []struct{ zone, layout, text, want string }{
		{"Asia/Shanghai", "", "2026-03-12 08:15:30", "2026-03-12T00:15:30Z"},
		{"Asia/Shanghai", "", "2026-03-12T08:15:30Z", "2026-03-12T08:15:30Z"},
		{"Asia/Shanghai", "", "2026-03-12 08:15:30 UTC", "2026-03-12T08:15:30Z"},
		{"Asia/Shanghai", "", "1773303330", "2026-03-12T08:15:30Z"},
		// Clocks went from 00:00 to 01:00 in Asunción, and from 02:00 to 03:00 in New York and Berlin.
		{"America/Asuncion", "", "2023-10-01", "2023-10-01T04:00:00Z"},
		{"America/Asuncion", "2/1/2006", "1/10/2023", "2023-10-01T04:00:00Z"},
		{"America/Asuncion", "", "2023-09-30 23:30", "2023-10-01T03:30:00Z"},
		{"America/New_York", "", "2026-03-08 02:30", "2026-03-08T07:30:00Z"},
		{"America/New_York", "", "2026-03-08 01:30-05:00", "2026-03-08T06:30:00Z"},
		{"America/New_York", "2006-01-02 15:04 MST", "2026-03-08 01:30 EDT", "2026-03-08T05:30:00Z"},
		{"Europe/Berlin", "", "2026-03-29 02:30", "2026-03-29T01:30:00Z"},
		{"UTC", "1/2/2006", "1/2/2026", "2026-01-02T00:00:00Z"},
		{"UTC", "2/1/2006", "1/2/2026", "2026-02-01T00:00:00Z"},
		{"UTC", "20060102", "20260312", "2026-03-12T00:00:00Z"},
		{"UTC", "1/2/2006", "2026-03-12T08:15:30Z", "2026-03-12T08:15:30Z"},
		{"UTC", "1/2/2006", "13/2/2026", "does not match input.timeLayout"},
		{"America/Los_Angeles", "1/2/2006 15:04 MST", "1/2/2026 08:00 PST", "2026-01-02T16:00:00Z"},
		{"UTC", "1/2/2006 15:04 MST", "1/2/2026 08:00 PST", "names the zone PST"},
		{"UTC", "1/2/2006 15:04 MST", "1/2/2026 08:00 GMT+2", "names the zone GMT+2"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		if got := read(&Parser{Zone: zone, Layout: c.layout}, c.text); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestEverySpellingOfAnInstantAgrees(t *testing.T) {
	p := &Parser{Zone: time.UTC}
	rapid.Check(t, func(t *rapid.T) {
		at := time.UnixMicro(rapid.Int64Range(earliest.UnixMicro(), latest.UnixMicro()).Draw(t, "micros")).UTC()
		local := at.In(time.FixedZone("", 60*rapid.IntRange(-12*60, 14*60).Draw(t, "offset")))
		for _, text := range []string{
			at.Format(time.RFC3339Nano), local.Format(time.RFC3339Nano),
			at.Format("2006-01-02 15:04:05.000000"), fmt.Sprint(at.UnixMicro()),
			fmt.Sprintf("%d.%06d", at.Unix(), at.UnixMicro()%1e6),
			fmt.Sprintf("%d.%03d", at.UnixMilli(), at.UnixMicro()%1e3),
		} {
			if got, want := read(p, text), at.Format(time.RFC3339Nano); got != want {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	})
}

// A parser remembers the last record, which must never change how it reads the next.
func FuzzParse(f *testing.F) {
	f.Add("2026-03-12T08:15:30Z", "2026-03-12T08:15:59.5Z")
	f.Add("12 Mar 2026 08:15", "1780586634.1")
	f.Add("2026-03-12 08:15+01", "2026-03-12 08:15+01:30")
	f.Add("2026/3/12 8:15:30", "2026/3/12 8:15:30."+strings.Repeat("1", 70))
	f.Fuzz(func(t *testing.T, before, text string) {
		used := &Parser{Zone: time.UTC}
		read(used, before)
		got := read(used, text)
		if fresh := read(&Parser{Zone: time.UTC}, text); got != fresh {
			t.Errorf("%q is %s after %q, but %s alone", text, got, before, fresh)
		}
		at, err := time.Parse(time.RFC3339Nano, text)
		if err == nil && len(text) < 40 && at.After(earliest) && at.Before(latest) &&
			got != Format(at.UnixNano()) {
			t.Errorf("%q: got %s, want %s", text, got, at.UTC())
		}
	})
}
