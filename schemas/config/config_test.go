package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const oneMeter = "meters: [{slug: m, eventType: e, aggregation: COUNT}]\n"

const full = `window: 5m
allowedLateness: 90s
timezone: Europe/Berlin
dedup: {fastHorizon: 2h, finalHorizon: 1d12h}
input:
  fields: {event_id: $.click_id}
  defaults: {event_type: click}
  identity: {click: [$.a, $.b], "*": row}
  timezone: Asia/Shanghai
  timeLayout: "1/2/2006"
  versions: {"1": {fields: {tenant_id: $.org}}, "2": {}}
  csv: {delimiter: ";", decimal: ",", headerRow: 2}
meters:
  - slug: api:calls
    eventType: click
    aggregation: sum
    valueProperty: $.quantity
    eventFrom: 2026-03-01T00:00:00Z
    filter:
      - {property: $.status, lt: 400.000000000000000001, notIn: [x, true]}
      - {property: $.test, exists: false}
    groupBy: {region: $.region, zone: $.zone}
`

const billing = `prices: [{meter: "api:calls", amount: "1.50", per: 1000, currency: USD}]
quotas: [{meter: "api:calls", period: month, limit: 1000000, tenants: {t_1: 5000000}, warnAt: [0.8]}]
alerts: {webhook: "https://hooks.example/secret"}
`

func parse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDefaults(t *testing.T) {
	c := parse(t, oneMeter)
	got := fmt.Sprintln(c.Window, c.AllowedLateness, c.Timezone, c.Dedup, c.Reconcile)
	if want := "1m 3m UTC {1h 35d} {0.05 100}\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProblemsNameTheirLine(t *testing.T) {
	meter := func(keys string) string { return "meters:\n  - {slug: m, eventType: e, " + keys + "}" }
	filter := func(keys string) string { return meter("aggregation: COUNT, filter: [{" + keys + "}]") }
	var groups []string
	for i := range MaxGroupBy + 1 {
		groups = append(groups, fmt.Sprintf("g%d: $.g", i))
	}
	for _, c := range []struct{ text, want string }{
		{oneMeter + "windw: 1m", `unknown key "windw"`},
		{meter("aggregation: COUNT, groupby: {}"), `unknown key "groupby"`},
		{oneMeter + oneMeter, "already defined"},
		{oneMeter + "---\nwindow: 1h", "one YAML document"},
		{oneMeter + "--- a: b: c", "not allowed"},
		{"input:\n\ttimezone: UTC", `use plain spaces in "\ttimezone: UTC"`},
		{"window:\u00a01m\ntimezone: UTC", `use plain spaces in "window:\u00a01m"`},
		{"\nmeters: {slug: m}", "expected a list, found keys and values"},
		{"\nmeters: []", "there are no meters"},
		{oneMeter + "window: 7m", "divides 24h"},
		{oneMeter + "window: 60", "is not a duration"},
		{oneMeter + "allowedLateness: -1m", "is not a duration"},
		{oneMeter + "allowedLateness: 1us", "whole milliseconds"},
		{oneMeter + "timezone: Local", "is not a time zone"},
		{oneMeter + "dedup: {finalHorizon: 3661d}", "up to 3660d"},
		{oneMeter + "dedup: {fastHorizon: 0s}", "above zero"},
		{oneMeter + "dedup: {finalHorizon: 30m}", "finalHorizon (30m) must be at least fastHorizon (1h)"},
		{oneMeter + "reconcile: {tolerance: -1}", "cannot be negative"},
		{oneMeter + "reconcile: {tolerance: 5%}", "is not a number"},
		{oneMeter + "input: {fields: {tenant: $.t}}", `unknown event field "tenant"`},
		{oneMeter + "input: {fields: {tenant_id: t}}", "does not start with $"},
		{oneMeter + "input: {fields: {tenant_id: null}}", "names no property"},
		{oneMeter + "input: {defaults: {tenant: t}}", `unknown event field "tenant"`},
		{oneMeter + "input: {defaults: {event_id: x}}", "all records one event"},
		{oneMeter + "input: {identity: []}", "the word row or a list"},
		{oneMeter + `input: {versions: {"1.2": {}}}`, "major schema_version alone"},
		{oneMeter + "input: {timeLayout: DD/MM/YYYY}", "does not spell a whole date"},
		{oneMeter + "input: {csv: {delimiter: tab}}", "one character"},
		{oneMeter + "input: {csv: {decimal: comma}}", `decimal is "." or ","`},
		{oneMeter + "input: {csv: {headerRow: -1}}", "from 1"},
		{oneMeter + "prices: [{meter: x, amount: 1, currency: USD}]", "not a meter"},
		{oneMeter + "prices: [{meter: m}]", "an amount and a currency"},
		{oneMeter + "quotas: [{meter: x}]", "not a meter"},
		{oneMeter + "quotas: [{meter: m, limit: 1, tenants: {a: 1, t: null}}]", `tenant "t" has no limit`},
		{oneMeter + "quotas: [{meter: m}]", "needs a limit"},
		{oneMeter + "quotas: [{meter: m, limit: 1, period: week}]", "day or month"},
		{oneMeter + "quotas: [{meter: m, limit: 1}, {meter: m, limit: 2, period: month}]", "two quotas for a month"},
		{oneMeter + "quotas: [{meter: m, tenants: {a: -1}}]", "cannot be negative"},
		{oneMeter + "quotas: [{meter: m, limit: 1, warnAt: [80]}]", "such as 0.8; 80 is not one"},
		{"meters:\n  - {eventType: e, aggregation: COUNT}", "no slug"},
		{"meters:\n  - {slug: m, aggregation: COUNT}", "no eventType"},
		{"meters: [{slug: m},\n  {slug: m}]", `two meters have the slug "m"`},
		{meter("name: n"), "no aggregation"},
		{meter("aggregation: MEDIAN"), "is not one of"},
		{meter("aggregation: SUM"), "needs a valueProperty"},
		{meter("aggregation: COUNT, valueProperty: $.q"), "did you mean SUM"},
		{meter("aggregation: COUNT, eventFrom: soon"), "is not a time"},
		{meter("aggregation: COUNT, groupBy: {g: null}"), "names no property"},
		{meter("aggregation: COUNT, groupBy: {" + strings.Join(groups, ", ") + "}"), "the limit is 32"},
		{meter("aggregation: COUNT, top: {by: g}"), "n above zero"},
		{meter("aggregation: SUM, valueProperty: $.input - $.cached"), "a second $ or an operator"},
		{meter("aggregation: COUNT, groupBy: {g: $.a + $.b}"), "a second $ or an operator"},
		{oneMeter + "input: {identity: [$.a + $.b]}", "a second $ or an operator"},
		{oneMeter + "settlement: {matchOn: $.a + $.b}", "a second $ or an operator"},
		{oneMeter + "settlement: {tables: {t: {fields: {amount: $.cents / 100}}}}", "a second $ or an operator"},
		{meter("aggregation: COUNT, eventFrom: 2026-03-02, eventTo: 2026-03-02"), "eventTo must be after"},
		{filter(`property: $.a, lt: "2026-02-30T12:00:00Z"`), "is not a time"},
		{filter("eq: 1"), "no property"},
		{filter("property: $.a"), "needs a value"},
		{filter("property: $.a, eq: [1, 2]"), "use in or notIn"},
		{filter("property: $.a, eq: 1, exists: false"), "cannot be compared"},
		{filter("property: $.a, exists: true, in: []"), "in lists no value"},
	} {
		_, err := Parse("c.yaml", []byte(c.text))
		found := false
		for line := range strings.Lines(fmt.Sprint(err)) {
			found = found || strings.HasPrefix(line, "c.yaml: line 2: ") && strings.Contains(line, c.want)
		}
		if !found || !errors.As(err, new(*Error)) {
			t.Errorf("%s\ngot %v\nwant line 2: %s", c.text, err, c.want)
		}
	}
}

func TestMissingFileSuggestsInit(t *testing.T) {
	if _, err := Load(filepath.Join(t.TempDir(), "c.yaml")); !strings.Contains(fmt.Sprint(err), "tallyline init") {
		t.Errorf("got %v", err)
	}
}

func TestMeteringCarriesAllButBilling(t *testing.T) {
	metering := parse(t, full+billing).Metering()
	got, err := metering.Config()
	if err != nil {
		t.Fatal(err)
	}
	want := parse(t, full)
	want.Reconcile = Reconcile{}
	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b Number) bool { return a == b })); diff != "" {
		t.Error(diff)
	}
	if strings.Contains(string(metering), "secret") || !strings.Contains(string(metering), "400.000000000000000001") {
		t.Errorf("want every digit and no webhook in %s", metering)
	}
}

func TestDigestsChangeOnlyWithNumbers(t *testing.T) {
	digests := func(text string) [3]string {
		c := parse(t, text)
		return [3]string{c.Definition(&c.Meters[0]), c.Basis(&c.Meters[0]), c.Digest()}
	}
	const definition, basis, whole, none = 0, 1, 2, 3
	before := digests(full)
	for _, c := range []struct {
		old, new string
		first    int // the first digest that changes; those after it include it
	}{
		{"\n", " # comment\r\n\r\n", none},
		{"window:", "\ufeffwindow:", none},
		{"{region: $.region, zone: $.zone}", "\n      zone: $['zone']\n      region: \"$.region\"", none},
		{"1d12h", "36h", none},
		{"aggregation: sum", "aggregation: SUM\n    description: Calls", none},
		{"meters:", billing + "meters:", none},
		{"fastHorizon: 2h", "fastHorizon: 3h", whole},
		{"$.zone}\n", "$.zone}\n  - {slug: other, eventType: e, aggregation: COUNT}", whole},
		{"1d12h", "2d", basis},
		{"90s", "91s", basis},
		{"aggregation: sum", "aggregation: max", definition},
		{"lt:", "le:", definition},
		{"true]", `"true"]`, definition},
		{"Asia/Shanghai", "Asia/Tokyo", definition},
	} {
		for i, after := range digests(strings.ReplaceAll(full, c.old, c.new)) {
			if changed := after != before[i]; changed != (i >= c.first) {
				t.Errorf("%q to %q: digest %d changed = %t", c.old, c.new, i, changed)
			}
		}
	}
}

func TestUnusedKeysAreNamed(t *testing.T) {
	c := parse(t, `
meters: [{slug: m, eventType: e, aggregation: COUNT, windowSize: MINUTE}]
quotas: [{meter: m, limit: 1}]`)
	if diff := cmp.Diff([]string{"m: windowSize"}, c.Unused()); diff != "" {
		t.Error(diff)
	}
}
