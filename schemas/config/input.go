package config

import (
	"cmp"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"tallyline/schemas/event"
)

// Input says how to read records that are not in the event format.
type Input struct {
	// Fields says where to find event fields, as in `{tenant_id: $.customer}`. If that property is
	// absent, the field's own name is tried.
	Fields map[string]Path `yaml:"fields" json:",omitempty"`
	// Defaults gives values to fields that are still absent, as in `{unit: second}`. It cannot set
	// `event_id`, `idempotency_key` or `business_trace_id`.
	Defaults map[string]string `yaml:"defaults" json:",omitempty"`
	// Identity pins the identity to `row`, or to properties such as `[$.order, $.line]`. A map does so
	// by event type, with `*` for the rest: `{job.finished: row, "*": [$.id]}`.
	Identity Identities `yaml:"identity" json:",omitempty"`
	// Timezone is the zone of times that name none. The default is UTC, whatever the top-level
	// `timezone`.
	Timezone Zone `yaml:"timezone" json:",omitempty"`
	// TimeLayout is a Go time layout, such as `"2/1/2006 15:04"`. It is tried before the built-in
	// spellings.
	TimeLayout string `yaml:"timeLayout" json:",omitempty"`
	// Versions overrides `fields` and `defaults` by major `schema_version`, as in `{"1": {fields:
	// {tenant_id: $.org}}, "2": {}}`. Records of other versions are rejected.
	Versions map[string]Version `yaml:"versions" json:",omitempty"`
	// CSV states what is otherwise detected from the head of each file.
	CSV CSV `yaml:"csv" json:",omitzero"`
	// Overlap says how files that cover the same time combine under `identity: row`: `merge`,
	// `separate` or `replace`.
	Overlap Overlap `yaml:"overlap" json:",omitempty"`
	// ReplaceBy says what one delivery is under `overlap: replace`: a `file` (the default) or a
	// `folder`.
	ReplaceBy string `yaml:"replaceBy" json:",omitempty"`
}

// Inputs returns all that read the config's records, in order.
func (c *Config) Inputs() []Input { return append([]Input{c.Input}, c.LaterInputs...) }

// HasInput reports whether an input is among those.
func (c *Config) HasInput(in Input) bool {
	return slices.ContainsFunc(c.Inputs(), func(known Input) bool { return digest(known) == digest(in) })
}

// AddLaterInputs adds those that the config lacks.
func (c *Config) AddLaterInputs(inputs ...Input) {
	for _, in := range inputs {
		if !c.HasInput(in) {
			c.LaterInputs = append(slices.Clip(c.LaterInputs), in)
		}
	}
}

// DatesAlike reports whether a record that both inputs can read is sure to have one occurred_at.
func (in *Input) DatesAlike(other *Input) bool {
	majors := slices.AppendSeq([]string{""}, maps.Keys(in.Versions))
	majors = slices.AppendSeq(majors, maps.Keys(other.Versions))
	for _, major := range majors {
		ours := in.dating(major)
		theirs := other.dating(major)
		if ours != "" && theirs != "" && ours != theirs {
			return false
		}
	}
	return in.Timezone.Location().String() == other.Timezone.Location().String() &&
		(in.TimeLayout == other.TimeLayout || in.TimeLayout == "" || other.TimeLayout == "")
}

// dating digests where records of a major version have their occurred_at. It is empty if they are rejected.
func (in *Input) dating(major string) string {
	version, listed := in.Versions[major]
	if len(in.Versions) > 0 && !listed {
		return ""
	}
	path, fallback := in.Source(version, event.OccurredAt)
	return digest([]string{digest(path), fallback})
}

// Source returns the property from which records of a version take a field, and its default, if any.
func (in *Input) Source(version Version, field event.Field) (path Path, fallback string) {
	name := field.String()
	path = Path{name}
	for _, fields := range []map[string]Path{in.Fields, version.Fields} {
		if fields[name] != nil {
			path = fields[name]
		}
	}
	return path, cmp.Or(version.Defaults[name], in.Defaults[name])
}

// Version overrides the input's fields and defaults for one major schema_version.
type Version struct {
	// Fields overrides `input.fields` for this version.
	Fields map[string]Path `yaml:"fields" json:",omitempty"`
	// Defaults overrides `input.defaults` for this version.
	Defaults map[string]string `yaml:"defaults" json:",omitempty"`
}

// CSV states what is otherwise decided from the head of each file.
type CSV struct {
	// Delimiter is the character between cells.
	Delimiter string `yaml:"delimiter" json:",omitempty"`
	// Decimal is the decimal mark, `.` or `,`.
	Decimal string `yaml:"decimal" json:",omitempty"`
	// HeaderRow is the line of the header, from 1.
	HeaderRow int `yaml:"headerRow" json:",omitempty"`
}

// Identity pins what makes two records one fact: their whole row, or these properties.
type Identity struct {
	Row        bool   `json:",omitempty"`
	Properties []Path `json:",omitempty"`
}

// AnyType is the key of the identity for event types that have none of their own.
const AnyType = "*"

// Identities holds pinned identities by event type.
type Identities map[string]Identity

// UnmarshalYAML reads one identity for all types, or a map of them by type.
func (ids *Identities) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.MappingNode {
		return node.Decode((*map[string]Identity)(ids))
	}
	var id Identity
	err := id.UnmarshalYAML(node)
	*ids = Identities{AnyType: id}
	return err
}

// UnmarshalYAML reads the word row or a list of properties.
func (id *Identity) UnmarshalYAML(node *yaml.Node) error {
	switch {
	case node.Kind == yaml.ScalarNode && node.Value == "row":
		id.Row = true
		return nil
	case node.Kind == yaml.SequenceNode && len(node.Content) > 0:
		return node.Decode(&id.Properties)
	}
	return errorAt(node, "an identity is the word row or a list of properties, such as [$.order_id, $.line]")
}

// Overlap says what it means that two files have rows of the same time, under the identity row.
// If it is empty, they merge, unless they share only some of those rows.
type Overlap string

// The kinds of overlap.
const (
	Merge    Overlap = "merge"    // equal rows are one fact
	Separate Overlap = "separate" // each file has facts of its own
	Replace  Overlap = "replace"  // a delivery restates the days that it touches
)

// What a delivery is.
const (
	ByFile   = "file"
	ByFolder = "folder"
)

// HasRowIdentity reports whether any of the config's inputs identifies some records by their row.
func (c *Config) HasRowIdentity() bool {
	return slices.ContainsFunc(c.Inputs(), func(in Input) bool { return in.Identity.rows() > 0 })
}

// Overlap returns input.overlap, and whether a delivery is a folder. A period that closed without
// the key takes it from a later input, since nothing else could answer a run that asks for it.
func (c *Config) Overlap() (overlap Overlap, byFolder bool) {
	for _, in := range c.Inputs() {
		if in.Overlap != "" {
			return in.Overlap, in.ReplaceBy == ByFolder
		}
	}
	return "", false
}

// AllRows reports whether the records of every event type are identified by their row.
func (ids Identities) AllRows() bool { return ids[AnyType].Row && ids.rows() == len(ids) }

// rows returns how many of the identities are the row.
func (ids Identities) rows() (count int) {
	for _, id := range ids {
		if id.Row {
			count++
		}
	}
	return count
}

func (v *validator) overlap(in *Input) {
	switch in.Overlap {
	case "":
	case Merge, Separate:
		v.require(in.Identity.rows() > 0, "input.overlap",
			"overlap needs identity: row; records with an id count once, whatever file they are in")
	case Replace:
		v.require(in.Identity.AllRows(), "input.overlap",
			"overlap: replace restates whole days, so it needs identity: row for all event types")
	default:
		v.require(false, "input.overlap", "overlap is merge, separate or replace, not %q", in.Overlap)
	}
	if in.ReplaceBy != "" {
		v.require(in.ReplaceBy == ByFile || in.ReplaceBy == ByFolder, "input.replaceBy",
			"replaceBy is file or folder, not %q", in.ReplaceBy)
		v.require(in.Overlap == Replace, "input.replaceBy", "replaceBy needs overlap: replace")
	}
}
