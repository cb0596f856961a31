package config

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"tallyline/schemas/event"
	"tallyline/schemas/property"
)

type validator struct {
	root     *yaml.Node
	problems []string
}

// require notes a problem at the line of a dotted place, such as meters.0.slug, unless ok.
func (v *validator) require(ok bool, place, format string, args ...any) {
	if !ok {
		line := lineOf(v.root, strings.Split(place, "."))
		v.problems = append(v.problems, fmt.Sprintf("line %d: ", line)+fmt.Sprintf(format, args...))
	}
}

func (v *validator) validate(c *Config) {
	err := c.Calendar().Validate()
	v.require(err == nil, "window", "%v", err)
	v.require(time.Duration(c.AllowedLateness)%time.Millisecond == 0, "allowedLateness",
		"allowedLateness is whole milliseconds")
	v.require(c.Dedup.FastHorizon > 0, "dedup.fastHorizon", "fastHorizon must be above zero")
	v.require(c.Dedup.FinalHorizon >= c.Dedup.FastHorizon, "dedup.finalHorizon",
		"finalHorizon (%s) must be at least fastHorizon (%s)", c.Dedup.FinalHorizon, c.Dedup.FastHorizon)
	v.require(!c.Reconcile.Tolerance.Negative() && c.Reconcile.MinEvents >= 0, "reconcile",
		"tolerance and minEvents cannot be negative")
	v.input(&c.Input)
	v.require(c.GeoIP == nil || c.GeoIP.Database != "" && c.GeoIP.IP != nil, "geoip",
		"geoip needs a database, such as countries.mmdb, and an ip, such as $.ip")

	v.settlement(c)
	v.columnOrPath(c.Settlement.MatchOn, "settlement.matchOn")
	slugs := c.Slugs()
	for i := range c.Meters {
		place := fmt.Sprint("meters.", i)
		v.require(slices.Index(slugs, slugs[i]) == i, place+".slug", "two meters have the slug %q", slugs[i])
		v.meter(&c.Meters[i], place)
	}
	v.prices(c)
	v.require(c.Alerts.Webhook == "" || isWebAddress(c.Alerts.Webhook), "alerts.webhook",
		"the webhook is an address that begins with https:// or http://")
	v.quotas(c)
}

func isWebAddress(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Host != "" && (address.Scheme == "https" || address.Scheme == "http")
}

// keepsDay reports whether a time layout, if there is one, reads back a day of a month that it has spelled.
func keepsDay(layout string, day int) bool {
	sample := time.Date(2026, 11, day, 0, 0, 0, 0, time.UTC)
	read, err := time.Parse(layout, sample.Format(layout))
	return layout == "" || err == nil && read.Equal(sample)
}

// columnOrPath keeps a faulty path from passing for the name of a column.
func (v *validator) columnOrPath(text, place string) {
	if strings.HasPrefix(text, "$.") || strings.HasPrefix(text, "$[") {
		_, err := property.Parse(text)
		v.require(err == nil, place, "%v", err)
	}
}

func (v *validator) input(in *Input) {
	v.mapping(Version{Fields: in.Fields, Defaults: in.Defaults}, "input")
	for _, major := range slices.Sorted(maps.Keys(in.Versions)) {
		v.require(!strings.Contains(major, "."), "input.versions",
			"versions go by major schema_version alone, not %q", major)
		v.mapping(in.Versions[major], "input.versions."+major)
	}
	v.require(keepsDay(in.TimeLayout, 23), "input.timeLayout",
		`timeLayout %q does not spell a whole date; `+
			`write 2 January 2006, 15:04:05 as your data would, such as "2/1/2006 15:04"`, in.TimeLayout)
	delimiter := in.CSV.Delimiter
	v.require(len(delimiter) <= 1 && !strings.ContainsAny(delimiter, "\"\r\n"), "input.csv.delimiter",
		`delimiter is one character, such as ";" or "\t"`)
	v.require(slices.Contains([]string{"", ".", ","}, in.CSV.Decimal), "input.csv.decimal", `decimal is "." or ","`)
	v.require(in.CSV.HeaderRow >= 0, "input.csv.headerRow", "headerRow counts lines from 1")
	v.overlap(in)
}

func (v *validator) mapping(m Version, place string) {
	known := strings.Join(event.FieldNames[:], ", ")
	for _, name := range slices.Sorted(maps.Keys(m.Fields)) {
		v.require(slices.Contains(event.FieldNames[:], name), place+".fields."+name,
			"unknown event field %q; there are %s", name, known)
		v.require(m.Fields[name] != nil, place+".fields."+name, "field %s names no property", name)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Defaults)) {
		field := slices.Index(event.FieldNames[:], name)
		v.require(field >= 0, place+".defaults."+name, "unknown event field %q; there are %s", name, known)
		identities := []event.Field{event.EventID, event.IdempotencyKey, event.BusinessTraceID}
		v.require(!slices.Contains(identities, event.Field(field)), place+".defaults."+name,
			"a default %s would make all records one event; use identity: row", name)
	}
}

func (v *validator) meter(m *Meter, place string) {
	v.require(m.Slug != "", place, "the meter has no slug")
	v.require(m.EventType != "", place, "meter %q has no eventType", m.Slug)
	v.aggregation(m, place)
	v.require(!m.Span().Empty(), place+".eventTo",
		"meter %q takes no event: its eventTo must be after its eventFrom", m.Slug)
	v.require(len(m.GroupBy) <= MaxGroupBy, place+".groupBy",
		"meter %q has %d groupBy keys; the limit is %d", m.Slug, len(m.GroupBy), MaxGroupBy)
	for _, name := range m.Dimensions() {
		v.require(m.GroupBy[name] != nil, place+".groupBy."+name, "groupBy %s names no property", name)
	}
	for i := range m.Filter {
		v.condition(&m.Filter[i], fmt.Sprint(place, ".filter.", i))
	}
	if m.Top != nil {
		keys := append(m.Dimensions(), event.TenantID.String())
		v.require(0 < m.Top.N && m.Top.N <= MaxTop, place+".top", "top needs an n above zero, and up to %d", MaxTop)
		v.require(m.GroupBy[m.Top.By] != nil || m.Top.By == event.TenantID.String(), place+".top",
			"top.by is %q, and must be one of: %s", m.Top.By, strings.Join(keys, ", "))
	}
	for _, name := range m.Details() {
		at := place + ".detail." + name
		v.require(m.Detail[name] != nil, at, "detail %s names no property", name)
		v.require(m.GroupBy[name] == nil, at, "%s is both a detail and a groupBy key; give one another name", name)
	}
}

func (v *validator) aggregation(m *Meter, place string) {
	switch a := m.Measure(); {
	case a == nil:
		v.require(false, place, "meter %q has no aggregation", m.Slug)
	case a.ReadsValue():
		v.require(m.ValueProperty != nil, place, "meter %q needs a valueProperty, such as $.quantity", m.Slug)
	default:
		v.require(m.ValueProperty == nil, place+".valueProperty",
			"meter %q is a %s, which takes no valueProperty; did you mean %s?", m.Slug, a.Name, a.Instead)
	}
}

func (v *validator) condition(c *Condition, place string) {
	compares := len(c.Operands()) > 0
	v.require(c.Property != nil, place, "the filter has no property")
	v.require(compares || c.Exists != nil, place,
		"the filter needs a value for one of eq, ne, lt, le, gt, ge, in, notIn, exists")
	v.require(c.In == nil || len(c.In) > 0, place, "in lists no value")
	v.require(!compares || c.Exists == nil || *c.Exists, place, "a property that does not exist cannot be compared")
	v.times(c, place)
}
