package decode

import (
	"bytes"
	"encoding/base64"
	"strings"

	"github.com/valyala/fastjson"
	"github.com/zeebo/xxh3"

	"tallyline/io/files"
)

// cloudEvent is the envelope of a CloudEvent. Once it is open, the properties are those of its data.
type cloudEvent struct {
	present                              bool
	id, source, eventType, subject, time []byte
	correction, correctedAt              []byte // extension attributes
}

// openCloudEvent takes the envelope out of a record in structured mode.
func (d *Decoder) openCloudEvent(record *files.Record) {
	slots := &d.plan.envelope
	text := func(slot int) []byte { return d.values[slot].text }
	d.cloud = cloudEvent{
		present:     true,
		id:          text(slots.id),
		source:      text(slots.source),
		eventType:   text(slots.eventType),
		subject:     text(slots.subject),
		time:        text(slots.time),
		correction:  text(slots.correction),
		correctedAt: text(slots.correctedAt),
	}
	data := d.values[slots.data].tree
	encoded := text(slots.dataBase64)
	d.forget()
	d.content = xxh3.Uint128{} // the envelope is no part of it, as in binary mode
	if data != nil && data.Type() == fastjson.TypeObject {
		d.walkChildren(d.root, data, 1)
	} else if encoded == nil {
		d.walkDataColumns(record)
	} else if decoded, err := base64.StdEncoding.AppendDecode(nil, encoded); err == nil {
		d.walkData(decoded)
	} else {
		d.misshapen = &Fault{Subject: "data_base64", Cause: "is not base64"}
	}
}

// walkDataColumns takes data that a table has spread over columns such as data.tokens.
func (d *Decoder) walkDataColumns(record *files.Record) {
	const prefix = "data."
	if d.layout != nil {
		for i, cell := range record.Cells {
			if name, ok := strings.CutPrefix(d.layout.Columns[i], prefix); ok {
				d.leaf(d.child(d.root, i, []byte(name)), cell, 1)
			}
		}
		return
	}
	position := 0
	d.object.GetObject().Visit(func(key []byte, v *fastjson.Value) {
		if name, ok := bytes.CutPrefix(key, []byte(prefix)); ok {
			d.walk(d.child(d.root, position, name), v, 1)
			position++
		}
	})
}

// openBinaryCloudEvent takes the envelope from a message's attributes.
func (d *Decoder) openBinaryCloudEvent(attributes map[string]string, data []byte) {
	text := func(name string) []byte {
		if attributes[name] == "" {
			return nil
		}
		return []byte(attributes[name])
	}
	d.cloud = cloudEvent{
		present:     true,
		id:          text("ce-id"),
		source:      text("ce-source"),
		eventType:   text("ce-type"),
		subject:     text("ce-subject"),
		time:        text("ce-time"),
		correction:  text("ce-correction"),
		correctedAt: text("ce-correctedat"),
	}
	d.walkData(data)
}

// walkData takes data that is no JSON object, such as text or an image, as having no properties.
// Data that begins as an object but is broken rejects the event, or its value would be lost unseen.
func (d *Decoder) walkData(data []byte) {
	data = bytes.TrimSpace(data)
	if len(data) > 0 && data[0] == '{' {
		d.misshapen = d.walkJSON(data)
	}
}

func (d *Decoder) readCloudContract() *Fault {
	d.Event.Tenant = d.cloud.subject
	d.eventType = d.cloud.eventType
	if fault := d.requireName("type", d.eventType); fault != nil {
		return fault
	}
	if fault := d.requireName("subject", d.Event.Tenant); fault != nil {
		return fault
	}
	if d.cloud.correction != nil {
		return d.readCorrection(string(d.cloud.correction), d.cloud.correctedAt, d.cloud.time)
	}
	if d.cloud.time == nil && d.Event.Arrival != 0 {
		d.Event.Occurred = d.Event.Arrival
		return nil
	}
	return d.readOccurred("time", d.cloud.time)
}
