package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
	"tallyline/schemas/property"
	"tallyline/schemas/wire"
	"tallyline/transforms/decode"
)

// recordOf spells a record as JSON that means the same outside its file or message.
func recordOf(d *decode.Decoder, chunk *files.Chunk, record *files.Record) []byte {
	text := record.AppendJSON(nil, chunk.Layout)
	if !d.IsCloudEvent() {
		return text
	}
	envelope := fastjson.MustParse("{}")
	if record.Message == nil || !record.Message.IsCloudEvent() {
		envelope = fastjson.MustParseBytes(text) // it has been decoded
	} else {
		for name, value := range record.Message.Attributes {
			if attribute, ok := strings.CutPrefix(name, "ce-"); ok {
				envelope.Set(attribute, quoted(value))
			}
		}
		if data, err := fastjson.ParseBytes(text); err == nil {
			envelope.Set("data", data)
		}
	}
	envelope.Set("time", quoted(instant.Format(d.Event.Occurred)))
	return envelope.MarshalTo(nil)
}

// quoted keeps the JSON spelling of text, which fastjson would write with Go's escapes.
func quoted(text string) *fastjson.Value {
	return fastjson.MustParseBytes(wire.AppendQuoted(nil, text))
}

// set changes a property that the record has or the config reads.
func set(conf *config.Config, object *fastjson.Value, name, value string, d *decode.Decoder) error {
	name = strings.TrimPrefix(name, "$.")
	if !slices.Contains(d.Hints().Names, name) && !d.IsCloudEvent() {
		name = columnFor(object, name)
	}
	isRead := slices.Contains(d.Hints().Names, name)
	if d.IsCloudEvent() && name != "time" {
		name = "data." + name
	}
	parent, key := holderOf(object, name)
	if !parent.Exists(key) {
		if mapped := mappedName(conf, object, name); mapped != "" {
			return fmt.Errorf("the event has its %s in %s; set that", name, mapped)
		}
		if !isRead || strings.Contains(key, ".") {
			return fmt.Errorf("the event has no property %s; it is %s", name, object)
		}
	}
	parent.Set(key, quoted(value))
	return nil
}

// columnFor returns the one key that differs from the name only as a CSV header may, or else the name.
func columnFor(object *fastjson.Value, name string) string {
	var found []string
	object.GetObject().Visit(func(key []byte, _ *fastjson.Value) {
		if property.Fold(string(key)) == property.Fold(name) {
			found = append(found, string(key))
		}
	})
	if parent, key := holderOf(object, name); len(found) != 1 || parent.Exists(key) {
		return name
	}
	return found[0]
}

// holderOf finds the object that has or would have a property, which may be nested or may be a
// column with dots in its name.
func holderOf(object *fastjson.Value, name string) (parent *fastjson.Value, key string) {
	step, below, nested := strings.Cut(name, ".")
	if nested && !object.Exists(name) && object.Get(step).GetObject() != nil {
		return holderOf(object.Get(step), below)
	}
	return object, name
}

// mappedName returns the record's property that the config maps to a field. The decoder prefers it
// to a property of the field's own name.
func mappedName(conf *config.Config, object *fastjson.Value, field string) string {
	paths := []config.Path{conf.Input.Fields[field]}
	for _, major := range slices.Sorted(maps.Keys(conf.Input.Versions)) {
		paths = append(paths, conf.Input.Versions[major].Fields[field])
	}
	for _, path := range paths {
		name := property.Path(path).Name()
		if parent, key := holderOf(object, name); path != nil && parent.Exists(key) {
			return name
		}
	}
	return ""
}
