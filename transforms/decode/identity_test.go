package decode

import (
	"strings"
	"testing"
)

func TestIdentity(t *testing.T) {
	const pinned, perType = "input: {identity: [$.a, $.b]}", "input: {identity: {other: [$.a]}}"
	const traced = `"resource_id":"r","business_trace_id":"x"`
	for _, c := range []struct {
		input, a, b string
		same        bool
	}{
		{"", `"dimensions":{"region":"eu"}`, `"dimensions":{"region":"us"},"occurred_at":"2026-03-13"`, true},
		{"", `"event_id":7`, `"event_id":"7"`, true},
		{"", ``, `"correction":"void","corrected_at":"2026-04-01"`, true},
		{"", ``, `"event_id":"f"`, false},
		{"", ``, `"event_type":"other"`, false},
		{"", ``, `"tenant_id":"u"`, false},
		{"", `"tenant_id":"t","event_type":"ab"`, `"tenant_id":"ta","event_type":"b"`, false},
		{"", `"idempotency_key":"k"`, `"idempotency_key":"k","event_id":"f",` + traced, true},
		{"", ``, `"idempotency_key":"e"`, false},
		{"", ``, `"idempotency_key":"","business_trace_id":"x"`, true},
		{"", traced, traced + `,"event_id":"f"`, true},
		{"", `"resource_id":"a|b","business_trace_id":"c"`, `"resource_id":"a","business_trace_id":"b|c"`, false},
		{pinned, `"a":1,"b":2`, `"a":1,"b":2,"idempotency_key":"k"`, true},
		{pinned, `"a":1,"b":23`, `"a":12,"b":3`, false},
		{perType, `"a":1`, `"a":2`, true},
		{perType, `"a":1,"event_type":"other"`, `"a":2,"event_type":"other"`, false},
		{"input: {identity: row}", `"a":1.50`, `"a":"1.5","occurred_at":1773303330`, true},
		{"input: {identity: row}", `"a":1,"b":2`, `"a":2,"b":1`, false},
		{"input: {identity: row}", ``, `"occurred_at":1773303331`, false},
	} {
		a := decodeOne(t, sumMeter+c.input, callWith(c.a))
		b := decodeOne(t, sumMeter+c.input, callWith(c.b))
		if a.fault+b.fault != "" || (a.Fingerprint == b.Fingerprint) != c.same {
			t.Errorf("%+v: got %v and %v, same = %t", c, a, b, a.Fingerprint == b.Fingerprint)
		}
	}
	if got := decodeOne(t, sumMeter+pinned, callWith(`"a":1`)); !strings.Contains(got.fault, "$.b is missing") {
		t.Errorf("half an identity: got %v", got)
	}
}

func TestIdenticalRowsCountApartInAFileAndMergeAcrossFiles(t *testing.T) {
	const byRow = sumMeter + "input: {identity: row, defaults: {event_type: call, tenant_id: t}}"
	const row = `{"quantity":1.5,"occurred_at":1773303330}` + "\n"
	const cells = "2026-03-12 08:15:30;1,50\n"
	rows, rowsErr := decodeFile(t, byRow, "e.csv", "Occurred At;Quantity\n"+cells+cells)
	lines, linesErr := decodeFile(t, byRow, "e.jsonl", row+row)
	if len(rows) != 2 || len(lines) != 2 {
		t.Fatal(rows, rowsErr, lines, linesErr)
	}
	if rows[0].Fingerprint == rows[1].Fingerprint {
		t.Error("identical rows of one file are one event")
	}
	for i := range rows {
		if rows[i].Fingerprint != lines[i].Fingerprint || rows[i].Content != lines[i].Content {
			t.Errorf("row %d differs between CSV and JSON", i)
		}
	}
}
