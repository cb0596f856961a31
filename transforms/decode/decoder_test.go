package decode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
	"tallyline/schemas/instant"
	"tallyline/schemas/wire"
)

const sumMeter = "meters: [{slug: m, eventType: call, aggregation: SUM, valueProperty: $.quantity}]\n"

// decoded is what became of one record.
type decoded struct {
	event.Event
	fault    string
	readings string // such as "m=1.5 unit group; n absent"
}

func (d decoded) String() string {
	return cmp.Or(d.fault, fmt.Sprintf("%s at %s: %s", d.Tenant, instant.Format(d.Occurred), d.readings))
}

func decodeFile(t *testing.T, configText, name, content string) (all []decoded, err error) {
	t.Helper()
	c, err := config.Parse("c.yaml", []byte(configText))
	path := filepath.Join(t.TempDir(), name)
	if err := cmp.Or(err, os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	d := NewDecoder(c, time.Date(2026, 7, 1, 0, 0, 0, 0, time.UTC))
	ordinals := new(Ordinals)
	err = files.Head(path, d.Hints(), func(_ string, chunk *files.Chunk) (bool, error) {
		return true, d.Each(chunk, ordinals, func(_ *files.Record, fault *Fault) error {
			one := decoded{readings: spellReadings(c, d.Event.Readings)}
			event.Packed(d.Event.Append(nil)).Unpack(&one.Event)
			if fault != nil {
				one.fault = fault.String()
			}
			all = append(all, one)
			return nil
		})
	})
	return all, err
}

func spellReadings(c *config.Config, packed []byte) string {
	var texts []string
	for len(packed) > 0 {
		var r event.Reading
		packed = r.Cut(packed)
		m := &c.Meters[r.Meter]
		value := cmp.Or(string(r.Value), "1")
		if r.Outcome != event.Measured {
			texts = append(texts, m.Slug+" "+cmp.Or(string(r.Value), "absent"))
			continue
		}
		if m.Measure().Numeric() {
			value = decimal.FromBytes(r.Value).String()
		}
		for rest := r.Group; len(rest) > 0; {
			var part []byte
			part, rest = wire.CutBytes(rest)
			if len(part) > 0 {
				value += " " + string(part)
			}
		}
		texts = append(texts, m.Slug+"="+value)
	}
	return strings.Join(texts, "; ")
}

func decodeOne(t *testing.T, configText, record string) decoded {
	t.Helper()
	all, err := decodeFile(t, configText, "e.jsonl", record)
	if err != nil || len(all) != 1 {
		t.Fatalf("%s: got %v, %v", record, all, err)
	}
	return all[0]
}

// callWith returns a valid record with some fields added or replaced. A null removes its field.
func callWith(fields string) string {
	return merged(`"event_id":"e","event_type":"call","tenant_id":"t","occurred_at":"2026-03-12T08:15:30Z"`, fields)
}

func merged(base, fields string) string {
	record := map[string]json.RawMessage{}
	for _, text := range []string{base, fields} {
		if err := json.Unmarshal([]byte("{"+text+"}"), &record); err != nil {
			panic(text + ": " + err.Error())
		}
	}
	var pairs []string
	for name, value := range record {
		if string(value) != "null" {
			pairs = append(pairs, fmt.Sprintf("%q:%s", name, value))
		}
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

func TestRejects(t *testing.T) {
	nested := func(levels int) string {
		return callWith(`"x":` + strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1))
	}
	for record, want := range map[string]string{
		`{"event_id":`:                                   "the record is not valid JSON",
		`7`:                                              "the record is not a JSON object",
		callWith(`"tenant_id":null`):                     "tenant_id is missing",
		callWith(`"tenant_id":{"id":1}`):                 "tenant_id is an object or an array",
		callWith("\"tenant_id\":\"K\xf6ln\""):            "is not UTF-8",
		callWith(`"event_type":""`):                      "event_type is missing",
		callWith(`"event_id":null`):                      "has no identity",
		callWith(`"occurred_at":"1/2/2026"`):             "input.timeLayout",
		callWith(`"occurred_at":"1999-12-31"`):           "before the year 2000",
		callWith(`"occurred_at":"2026-07-02T00:00:00Z"`): "",
		callWith(`"occurred_at":"2026-07-02T00:00:01Z"`): "more than 24 hours in the future",
		callWith(`"recorded_at":"2026-03-11T08:15:30Z"`): "",
		callWith(`"recorded_at":"2026-03-11T08:15:29Z"`): "more than 24 hours after the record's arrival",
		callWith(`"recorded_at":"soon"`):                 `recorded_at "soon"`,
		callWith(`"correction":"undo"`):                  "neither void nor amend",
		callWith(`"correction":"void"`):                  "corrected_at is missing",
		nested(64):                                       "",
		nested(65):                                       "limit of 64 levels",
		nested(5000):                                     "limit of 64 levels",
	} {
		if got := decodeOne(t, sumMeter, record).fault; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%.200s: got %q, want %q", record, got, want)
		}
	}
}

func TestArrivalAndCorrections(t *testing.T) {
	for _, c := range []struct {
		fields            string
		kind              event.Kind
		occurred, arrival string
	}{
		{``, event.Original, "2026-03-12T08:15:30Z", "2026-03-12T08:15:30Z"},
		{
			`"occurred_at":1780586634.1,"recorded_at":"2026-06-05"`,
			event.Original, "2026-06-04T15:23:54.1Z", "2026-06-05T00:00:00Z",
		},
		{
			`"correction":"void","corrected_at":"2026-04-01","occurred_at":null`,
			event.Void, "2026-04-01T00:00:00Z", "2026-04-01T00:00:00Z",
		},
		{
			`"correction":"amend","corrected_at":"2026-04-01","recorded_at":"2026-01-01"`,
			event.Amend, "2026-03-12T08:15:30Z", "2026-04-01T00:00:00Z",
		},
	} {
		got := decodeOne(t, sumMeter, callWith(c.fields))
		occurred, arrival := instant.Format(got.Occurred), instant.Format(got.Arrival)
		if got.fault != "" || got.Kind != c.kind || occurred != c.occurred || arrival != c.arrival {
			t.Errorf("%+v: got %v, kind %d, arrival %s", c, got, got.Kind, arrival)
		}
	}
}

func TestMappingsAndVersions(t *testing.T) {
	const mapped = sumMeter + `input:
  fields: {tenant_id: $.org.id}
  defaults: {event_type: call, unit: s}
  versions: {"1": {fields: {tenant_id: $.customer}, defaults: {unit: ms}}, "2": {}}`
	for fields, want := range map[string]string{
		`"schema_version":"1.9","customer":"c","quantity":2`:               "c at 2026-03-12T08:15:30Z: m=2 ms",
		`"schema_version":2,"org":{"id":7},"quantity":2,"event_type":null`: "7 at 2026-03-12T08:15:30Z: m=2 s",
		`"schema_version":2,"quantity":2,"unit":"h"`:                       "t at 2026-03-12T08:15:30Z: m=2 h",

		`"schema_version":"10.1"`: `schema_version "10.1" is not one of input.versions`,
	} {
		if got := decodeOne(t, mapped, callWith(fields)).String(); got != want {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
}

func TestReadings(t *testing.T) {
	const meters = `meters:
  - {slug: n, eventType: call, aggregation: COUNT, groupBy: {g: $.dimensions.g}}
  - {slug: sum, eventType: call, aggregation: SUM, valueProperty: $.quantity}
  - {slug: users, eventType: login, aggregation: UNIQUE_COUNT, valueProperty: "$.users[1]",
     eventFrom: 2026-03-12T08:15:30Z}`
	for fields, want := range map[string]string{
		`"quantity":9007199254740993.1,"unit":"s"`: "n=1; sum=9007199254740993.1 s",
		`"quantity":"-1e-2"`:                       "n=1; sum=-0.01",
		`"quantity":"NaN"`:                         `n=1; sum $.quantity "NaN" is not a number`,
		`"quantity":[1]`:                           `n=1; sum $.quantity "[1]" is not a number`,

		`"quantity":1e20`: `n=1; sum $.quantity "1e20" has more than 20 digits before the decimal point`,

		`"quantity":"NULL","dimensions":{"g":200}`: "n=1 200; sum absent",
		`"quantity":"","dimensions":{"g":"200"}`:   "n=1 200; sum absent",
		`"dimensions":"{\"g\":200}"`:               "n=1 200; sum absent",
		`"dimensions.g":200`:                       "n=1 200; sum absent",
		`"event_type":"other"`:                     "",
		`"event_type":"login","users":["a","b"]`:   "users=b",
		`"event_type":"login","users":["a","b"],"occurred_at":"2026-03-12T08:15:29Z"`: "",
	} {
		if got := decodeOne(t, meters, callWith(fields)); got.readings != want || got.fault != "" {
			t.Errorf("%s: got %v, want %s", fields, got, want)
		}
	}
}

func TestFilters(t *testing.T) {
	for operators, c := range map[string]struct{ pass, fail string }{
		"eq: 200":          {`200 "200" 2e2`, `201 "ok" null`},
		`eq: "007"`:        {`"007"`, `7`},
		"eq: true":         {`true "TRUE"`, `false 1`},
		"ne: eu":           {`"us" "EU"`, `"eu" null ""`},
		"lt: 400":          {`399.999999999999999999 "99"`, `400 1000 "abc" null`},
		"gt: 1, le: 2":     {`1.5 2`, `1 2.1`},
		"ge: b":            {`"b" "c"`, `"a"`},
		"in: [eu, 1]":      {`"eu" 1.0`, `"us" null`},
		"notIn: [eu, 1]":   {`"us"`, `"eu" 1 null`},
		"exists: true":     {`0 false {}`, `null "" "NULL"`},
		"exists: false":    {`null ""`, `0`},
		"in: [Köln, Bonn]": {`"Köln"`, `"Koln"`},
	} {
		meter := "meters: [{slug: m, eventType: call, aggregation: COUNT, " +
			"filter: [{property: $.tenant_id, eq: t}, {property: $.v, " + operators + "}]}]"
		for want, values := range map[string]string{"m=1": c.pass, "": c.fail} {
			for value := range strings.FieldsSeq(values) {
				if got := decodeOne(t, meter, callWith(`"v":`+value)); got.readings != want || got.fault != "" {
					t.Errorf("%s on %s: got %v, want %q", operators, value, got, want)
				}
			}
		}
	}
}

func TestAnObjectExistsIfAColumnOfItHasAValue(t *testing.T) {
	const meters = `meters:
  - {slug: failed, eventType: call, aggregation: COUNT, filter: [{property: $.error, exists: true}]}
  - {slug: fine, eventType: call, aggregation: COUNT, filter: [{property: $.error, exists: false}]}`
	const row = "\ne,call,t,2026-03-12,"
	const header = "event_id,event_type,tenant_id,occurred_at,error.code,errors"
	all, err := decodeFile(t, meters, "e.csv", header+row+"500,"+row+",1")
	if err != nil || len(all) != 2 || all[0].readings != "failed=1" || all[1].readings != "fine=1" {
		t.Errorf("got %v, %v", all, err)
	}
}
