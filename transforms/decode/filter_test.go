package decode

import (
	"strings"
	"testing"
)

func TestFiltersCompareTimesAsInstants(t *testing.T) {
	const noon = `"2026-03-12T12:00:00Z"`
	for _, c := range []struct{ input, operators, pass, fail, unreadable string }{
		{
			operators:  "lt: " + noon,
			pass:       `"2026-03-12T13:00:00+02:00" 1773316799 "1985-01-01"`,
			fail:       `"2026-03-12T11:00:00-02:00" "2026-03-12T12:00:00.000Z" 1773316800000 "9999-12-31" null`,
			unreadable: `"soon" "12/3/2026" 20260312`,
		},
		{operators: "eq: " + noon, pass: `"2026-03-12T14:00:00+02:00"`, fail: `"2026-03-12T12:00:00+02:00" "soon"`},
		{operators: "notIn: [never, " + noon + "]", pass: `"soon"`, fail: `"never" 1773316800`},
		{operators: "le: 2026-03-12", pass: `"2026-03-12" "2026-03-12T01:00:00+02:00"`, fail: `"2026-03-13"`},
		{operators: "eq: 2026-03-12", pass: `"2026-03-12"`, fail: `"2026-03-12T00:00:00Z"`},
		{
			input:     `timezone: Asia/Shanghai, timeLayout: "2/1/2006-15:04"`,
			operators: `ge: "2026-03-12 20:00"`,
			pass:      noon + ` "12/3/2026-20:00"`,
			fail:      `"2026-03-12T11:59:59Z" "2026-03-12T19:59"`,
		},
	} {
		text := "input: {" + c.input + "}\n" +
			"meters: [{slug: m, eventType: call, aggregation: COUNT, filter: [{property: $.v, " + c.operators + "}]}]"
		for want, values := range map[string]string{"m=1": c.pass, "": c.fail, "m $.v": c.unreadable} {
			for value := range strings.FieldsSeq(values) {
				got := decodeOne(t, text, callWith(`"v":`+value))
				if reading, _, _ := strings.Cut(got.readings, ` "`); reading != want || got.fault != "" {
					t.Errorf("%s on %s: got %v, want %q", c.operators, value, got, want)
				}
			}
		}
	}
}

func TestOneMeterEndsWhereTheNextBegins(t *testing.T) {
	const meters = `meters:
  - {slug: old, eventType: call, aggregation: COUNT, eventTo: "2026-03-12T14:00:00+02:00"}
  - {slug: new, eventType: call, aggregation: COUNT, eventFrom: "2026-03-12T12:00:00Z"}`
	for occurred, want := range map[string]string{
		"2026-03-12T11:59:59.999999999Z": "old=1",
		"2026-03-12T12:00:00Z":           "new=1",
	} {
		got := decodeOne(t, meters, callWith(`"occurred_at":"`+occurred+`"`))
		if got.readings != want {
			t.Errorf("%s: got %v, want %s", occurred, got, want)
		}
	}
}
