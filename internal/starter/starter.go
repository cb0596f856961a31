// Package starter drafts a config from sample files.
package starter

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/event"
	"tallyline/schemas/instant"
	"tallyline/schemas/property"
)

const head = `window: 1m
allowedLateness: 3m
timezone: UTC # of billing days and months; a warehouse keeps its first window and timezone

`

// Config returns a valid config for the files, or for the one OpenMeter config that they are.
func Config(inputs []files.File) (text string, err error) {
	if extension := filepath.Ext(inputs[0].Path); extension == ".yaml" || extension == ".yml" {
		text, err = fromOpenMeter(inputs[0].Path)
	} else {
		text, err = fromSamples(inputs)
	}
	if err == nil {
		_, err = config.Parse("the config drafted from "+inputs[0].Path, []byte(text))
	}
	return text, err
}

func fromOpenMeter(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	var found struct {
		Meters yaml.Node `yaml:"meters"`
	}
	if err := yaml.Unmarshal(text, &found); err != nil || found.Meters.IsZero() {
		return "", errors.Join(fmt.Errorf("%s has no list of meters", path), err)
	}
	var meters strings.Builder
	encoder := yaml.NewEncoder(&meters)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(&found), encoder.Close())
	return head + meters.String(), err
}

type draft struct {
	survey
	text  strings.Builder
	taken []string // properties that are fields of the contract
	slugs []string
}

func (d *draft) line(format string, args ...any) { fmt.Fprintf(&d.text, format+"\n", args...) }

func fromSamples(inputs []files.File) (string, error) {
	d := new(draft)
	for _, input := range inputs {
		if err := d.read(input.Path, recordsOfEach(len(inputs))); err != nil {
			return "", err
		}
	}
	if len(d.records) == 0 {
		return "", fmt.Errorf("%s holds no records to learn from", inputs[0].Path)
	}
	typeName := cloudType
	if !d.cloudEvents {
		var err error
		if typeName, err = d.writeInput(); err != nil {
			return "", fmt.Errorf("%s: %w", inputs[0].Path, err)
		}
	}
	d.line("meters:")
	if typeName == "" {
		d.writeMeters(&d.survey, defaultType, "")
	}
	for _, eventType := range d.distinct(typeName) {
		d.writeMeters(d.where(typeName, eventType), eventType, eventType)
	}
	return head + d.text.String(), nil
}

const defaultType = "usage"

var (
	timeNames = regexp.MustCompile(`(?i)time|date|(^|[_. ])(at|ts|on)$|(?-i:[a-z]At$)`)
	idNames   = regexp.MustCompile(`(?i:(^|[_. ])id|key|code|status|version|zip|port|price)$|[a-z]Id$`)
)

// The names that exports give to some fields, from the likeliest.
var (
	tenantNames = []string{
		"tenant_id", "tenant", "customer_id", "customer", "sub_account_id", "usage_account_id", "advertiser_id",
		"organization_id", "org_id", "workspace_id", "account_id", "account", "user_id",
	}
	eventIDNames = []string{"request_id", "click_id", "transaction_id", "message_id", "uuid", "id"}
)

// guessFields returns the property of each field of the contract, or an empty name.
func (s *survey) guessFields(timeOfUse string) map[event.Field]string {
	always := func(string) bool { return true }
	fields := map[event.Field]string{
		event.OccurredAt: timeOfUse,
		event.EventType:  s.named(always, "event_type", "event_name"),
		event.TenantID:   s.named(always, tenantNames...),
	}
	// The decoder knows a JSON key only by its exact name, so idempotencyKey needs a mapping.
	for _, field := range []event.Field{event.EventID, event.IdempotencyKey, event.Quantity, event.Unit} {
		fields[field] = s.named(always, field.String())
	}
	resource := s.named(always, "resource_id")
	trace := s.named(always, "business_trace_id")
	if resource != "" && trace != "" {
		fields[event.ResourceID] = resource
		fields[event.BusinessTraceID] = trace
	}
	if !hasIdentity(fields) {
		nearlyUnique := func(name string) bool { return 5*len(s.distinct(name)) >= 4*len(s.records) }
		fields[event.EventID] = s.named(nearlyUnique, eventIDNames...)
	}
	return fields
}

func hasIdentity(fields map[event.Field]string) bool {
	return fields[event.EventID] != "" || fields[event.IdempotencyKey] != "" || fields[event.BusinessTraceID] != ""
}

// writeInput maps foreign properties to the contract, and returns the one with the event's type.
func (d *draft) writeInput() (typeName string, err error) {
	times := d.times()
	if len(times) == 0 {
		return "", fmt.Errorf("no property holds a time; there are %s", strings.Join(d.names, ", "))
	}
	fields := d.guessFields(times[0])
	var mapped, defaults, others []string
	for field := range event.FieldCount {
		if name := fields[field]; name != "" && name != field.String() {
			mapped = append(mapped, fmt.Sprintf("    %s: %s", field, pathOf(name)))
			if field == event.OccurredAt {
				mapped = append(mapped, otherTimes(times[1:])...)
			}
		}
		d.taken = append(d.taken, fields[field])
	}
	if fields[event.EventType] == "" {
		defaults = append(defaults, "    event_type: "+defaultType)
	}
	if fields[event.TenantID] == "" {
		defaults = append(defaults, "    tenant_id: default # no property looks like a customer; map one under fields")
	}
	if !hasIdentity(fields) {
		others = append(others, "  identity: row # no property looks like an id, so a record is known by its content",
			"  # overlap: separate # if each file has facts of its own; merge if equal rows are one fact;",
			"  #   replace if a file restates its days")
	}
	if d.mostly(fields[event.OccurredAt], isAmbiguousDate) {
		others = append(others,
			`  # Day and month are never guessed. Keep the line that fits, and spell it as your times are.`,
			`  # timeLayout: "2/1/2006 15:04"`, `  # timeLayout: "1/2/2006 15:04"`)
	}
	if len(mapped) > 0 {
		mapped = slices.Insert(mapped, 0, "  fields: # guessed from their names: check them")
	}
	if len(defaults) > 0 {
		defaults = slices.Insert(defaults, 0, "  defaults:")
	}
	if lines := slices.Concat(mapped, defaults, others); len(lines) > 0 {
		d.line("input:\n%s\n", strings.Join(lines, "\n"))
	}
	return fields[event.EventType], nil
}

func isAmbiguousDate(text string) bool { return errors.Is(timeError(text), instant.ErrAmbiguous) }

// writeMeters sums the quantity if there is one. Else it counts the events, and sums their numbers.
func (d *draft) writeMeters(events *survey, eventType, prefix string) {
	const mostSums, mostGroups = 8, 2
	var sums, groups []string
	for _, name := range d.names {
		switch isField := slices.Contains(d.taken, name) || slices.Contains(event.FieldNames[:], name); {
		case isField || idNames.MatchString(name):
		case events.mostly(name, isNumber) && !timeNames.MatchString(name) && len(sums) < mostSums:
			sums = append(sums, name)
		case events.suitsGroupBy(name) && len(groups) < mostGroups:
			groups = append(groups, name)
		}
	}
	quantity := d.named(func(name string) bool { return events.mostly(name, isNumber) }, "quantity")
	if quantity != "" && !slices.Equal(events.distinct(quantity), []string{"1"}) {
		d.writeMeter(strings.TrimSpace(prefix+" "+quantity), eventType, quantity, groups)
		return
	}
	d.writeMeter(strings.TrimSpace(prefix+" events"), eventType, "", groups)
	for _, name := range sums {
		d.writeMeter(strings.TrimSpace(prefix+" "+name), eventType, name, groups)
	}
}

var (
	wordStart  = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)
	notLetters = regexp.MustCompile(`[^\pL\pN]+`)
)

// wordsOf splits a name such as lineItem/UsageStartDate into words in lower case.
func wordsOf(name string) []string {
	spaced := wordStart.ReplaceAllString(name, "$1 $2")
	spaced = notLetters.ReplaceAllString(spaced, " ")
	return strings.Fields(strings.ToLower(spaced))
}

func (d *draft) writeMeter(title, eventType, value string, groups []string) {
	slug := strings.Join(wordsOf(title), "_")
	if slug == "" || slices.Contains(d.slugs, slug) {
		slug += fmt.Sprint("_", len(d.slugs)+1)
	}
	d.slugs = append(d.slugs, slug)
	d.line("  - slug: %s\n    eventType: %s", scalar(slug), scalar(eventType))
	if value == "" {
		d.line("    aggregation: COUNT")
	} else {
		d.line("    aggregation: SUM\n    valueProperty: %s", pathOf(value))
	}
	if len(groups) > 0 {
		d.line("    groupBy:")
	}
	for _, name := range groups {
		d.line("      %s: %s", scalar(strings.TrimPrefix(name, "dimensions.")), pathOf(name))
	}
}

func pathOf(name string) string { return scalar(property.Named(name).String()) }

var plainScalar = regexp.MustCompile(`^[\pL$][\pL\pN_.$-]*$`)

// scalar spells text so that YAML reads it back as that text.
func scalar(text string) string {
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return fmt.Sprintf("%q", text)
}
