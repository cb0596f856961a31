package manual

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"tallyline/schemas/config"
	"tallyline/schemas/measure"
)

// Config lists the keys of tallyline.yaml, with the defaults of a config that sets none.
func Config(t *testing.T) *Page {
	defaults, err := config.Parse("", []byte("meters: [{slug: a, eventType: a, aggregation: COUNT}]"))
	must(t, err)
	defaults.Settlement = defaults.Settlement.WithDefaults()

	p := NewPage(t, "Config keys", "the field comments in `schemas/config`")
	p.Paragraph("[Config](../config.md) has an example. `[]` stands for a list, and `NAME` for a key of your choice.")
	p.Table("Key", "Default", "Meaning")
	walker := keyWalker{source: newSource(t), tag: "yaml"}
	for _, key := range walker.keys("", reflect.ValueOf(*defaults)) {
		p.Row(Code(key.path), defaultOf(key.value), key.meaning)
	}

	p.Paragraph("The aggregations are %s.", Code(measure.Names(measure.Any)...))

	settlement := defaults.Settlement
	p.Paragraph("## Default statuses")
	p.Table("Key", "Statuses")
	for _, kind := range slices.Sorted(maps.Keys(settlement.Eligible)) {
		p.Row(Code("eligible."+kind), Code(settlement.Eligible[kind]...))
		p.Row(Code("ineligible."+kind), Code(settlement.Ineligible[kind]...))
	}
	p.Row(Code("hold"), Code(settlement.Hold...))
	return p
}

func defaultOf(value reflect.Value) string {
	value = reflect.Indirect(value)
	if !value.IsValid() || value.IsZero() {
		return ""
	}
	_, prints := value.Interface().(fmt.Stringer)
	if prints || value.CanInt() || value.Kind() == reflect.String {
		return Code(fmt.Sprint(value.Interface()))
	}
	return ""
}

// Summary is the type that some commands print with --json.
type Summary struct {
	Commands string
	Type     reflect.Type
}

// Summaries lists the keys of each summary.
func Summaries(t *testing.T, summaries ...Summary) *Page {
	p := NewPage(t, "JSON summaries", "the field comments of each summary's type")
	p.Paragraph("These are the keys that `--json` prints. Those that do not apply to a run may be left out.")
	walker := keyWalker{source: newSource(t), tag: "json"}
	for _, summary := range summaries {
		p.Paragraph("## %s", summary.Commands)
		p.Table("Key", "Meaning")
		walker.seen = nil
		for _, key := range walker.keys("", reflect.Zero(summary.Type)) {
			p.Row(Code(key.path), key.meaning)
		}
	}
	return p
}

type key struct {
	path, meaning string
	value         reflect.Value
}

// keyWalker lists the keys of a struct as YAML or JSON spells them, nested ones too.
type keyWalker struct {
	source *source
	tag    string
	seen   []reflect.Type // each type's keys are listed once, which also ends recursion
}

func (w *keyWalker) keys(prefix string, value reflect.Value) (keys []key) {
	w.seen = append(w.seen, value.Type())
	for field, inner := range value.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get(w.tag), ",")
		switch {
		case field.Anonymous && name == "":
			keys = append(keys, w.keys(prefix, pointedTo(inner))...)
		case name != "" && name != "-":
			keys = append(keys, key{prefix + name, w.source.meaning(value.Type(), field.Name), inner})
			keys = append(keys, w.keysWithin(prefix+name, inner)...)
		}
	}
	return keys
}

func (w *keyWalker) keysWithin(path string, value reflect.Value) []key {
	if isScalar(value.Type()) || slices.Contains(w.seen, value.Type()) {
		return nil
	}
	switch value.Kind() {
	case reflect.Struct:
		return w.keys(path+".", value)
	case reflect.Pointer:
		return w.keysWithin(path, pointedTo(value))
	case reflect.Slice:
		return w.keysWithin(path+"[]", reflect.Zero(value.Type().Elem()))
	case reflect.Map:
		return w.keysWithin(path+".NAME", reflect.Zero(value.Type().Elem()))
	}
	return nil
}

// pointedTo returns a zero value of a pointer's element, and any other value as it is.
func pointedTo(value reflect.Value) reflect.Value {
	if value.Kind() == reflect.Pointer {
		return reflect.Zero(value.Type().Elem())
	}
	return value
}

// isScalar reports whether a type has a spelling of its own, in which its fields are not keys.
func isScalar(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[yaml.Unmarshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
