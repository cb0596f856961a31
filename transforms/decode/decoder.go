package decode

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/valyala/fastjson"

	"tallyline/io/files"
	"tallyline/io/geoip"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
)

// Fault is why a record or a value cannot be read.
type Fault struct {
	Subject string
	Value   string // optional
	Cause   string
}

func (f *Fault) String() string {
	if f.Value == "" {
		return f.Subject + " " + f.Cause
	}
	return fmt.Sprintf("%s %.100q %s", f.Subject, f.Value, f.Cause)
}

// Decoder validates records and reduces them to events. It is not safe for concurrent use.
type Decoder struct {
	// Event is the last record. After a fault it has the tenant and the arrival, where known.
	Event event.Event

	*properties               // those of the input that read the last record
	inputs      []*properties // the config's own, and then its later ones
	now         int64
	calendar    calendar.Calendar
	countries   *geoip.Countries

	layout  *files.Layout
	allUTF8 bool // the whole chunk is
	message *files.Message
	overlap *files.Overlap
	// inMessage replaces a file's ordinals for messages, because a message may be delivered twice.
	inMessage Ordinals

	// Of the current record:
	object    *fastjson.Value // unless it is a CSV row
	mapping   *mapping
	cloud     cloudEvent
	misshapen *Fault
	eventType []byte
	planned   *typePlan
	identity  identityKind
	recorded  int64
	respelled []respelling

	parts               [][]byte
	key, group, trailer []byte
	number              [decimal.Size]byte
}

// NewDecoder returns a decoder for which now is the present.
func NewDecoder(c *config.Config, now time.Time) *Decoder {
	d := &Decoder{properties: newProperties(newPlan(c)), now: now.UnixNano(), calendar: c.Calendar()}
	d.inputs = []*properties{d.properties}
	for _, input := range c.LaterInputs {
		later := *c
		later.Input = input
		d.inputs = append(d.inputs, newProperties(newPlan(&later)))
	}
	return d
}

// Each decodes a chunk's records one by one into d.Event, and visits each with its fault, if any.
func (d *Decoder) Each(chunk *files.Chunk, ordinals *Ordinals, visit func(*files.Record, *Fault) error) (err error) {
	if g := d.plan.config.GeoIP; g != nil && d.countries == nil {
		if d.countries, err = geoip.Open(g); err != nil {
			return err
		}
	}
	if chunk.Layout != d.layout {
		d.layout = chunk.Layout
		for _, input := range d.inputs {
			input.setColumns(d.layout)
		}
	}
	d.message, d.allUTF8 = nil, chunk.IsUTF8()
	d.overlap = chunk.Overlap
	return chunk.Each(func(record *files.Record) error {
		if record.Message != d.message {
			d.message = record.Message
			d.inMessage.seen = nil
			ordinals = &d.inMessage
		}
		var fault *Fault
		if len(d.inputs) == 1 {
			fault = d.decode(record, chunk.Source, ordinals)
		} else {
			fault = d.decodeByAny(record, chunk.Source, ordinals)
		}
		if fault == nil && chunk.Segment.Number != 0 {
			d.Event.Turn, d.Event.Missed = chunk.Segment.Number, chunk.Segment.Watermark >= d.calendar.Closes(d.calendar.WindowStart(d.Event.Occurred))
		}
		if fault != nil && d.layout != nil {
			if repeated, err := d.layout.RepeatsHeader(record.Cells); err != nil {
				return fmt.Errorf("%s, %s: %w", chunk.Source, record.Position(), err)
			} else if repeated {
				return nil
			}
		}
		return visit(record, fault)
	})
}

func (d *Decoder) decode(record *files.Record, source string, ordinals *Ordinals) *Fault {
	d.Event = event.Event{Readings: d.Event.Readings[:0], Details: d.Event.Details[:0]}
	if d.message != nil && d.message.PublishTime.Unix() > 0 {
		d.Event.Arrival = d.message.PublishTime.UnixNano()
	}
	if fault := d.readProperties(record); fault != nil {
		return fault
	}
	fault := d.readContract()
	if fault == nil {
		d.planned = d.plan.typeOf(d.eventType)
		d.Event.Content = uint32(d.content.Lo)
		fault = d.identify(d.planned, ordinals)
	}
	if d.misshapen != nil {
		return d.misshapen
	}
	if fault == nil {
		d.measure(record, source)
	}
	return fault
}

var tooDeep = &Fault{Subject: "the record", Cause: fmt.Sprintf("nests deeper than the limit of %d levels", event.MaxNesting)}

func (d *Decoder) readProperties(record *files.Record) *Fault {
	d.reset()
	d.cloud = cloudEvent{}
	d.misshapen = nil
	d.respelled = d.respelled[:0]
	var fault *Fault
	switch {
	case record.Fault != nil:
		subject, cause, _ := strings.Cut(record.Fault.Error(), " ")
		return &Fault{Subject: subject, Cause: cause}
	case d.layout != nil:
		d.fillRow(d.columns, record.Cells)
		d.keepSpellings(record)
	case d.message != nil && d.message.IsCloudEvent():
		d.openBinaryCloudEvent(d.message.Attributes, record.Raw)
	default:
		fault = d.walkRecord(record.Raw)
	}
	if !d.cloud.present && d.values[d.plan.envelope.specVersion].text != nil {
		d.openCloudEvent(record)
	}
	if d.tooDeep {
		return tooDeep
	}
	return fault
}

func (d *Decoder) walkRecord(text []byte) *Fault {
	if known := d.shapes.find(text); known != nil {
		d.fill(known, text)
		return nil
	}
	fault := d.walkJSON(text)
	// A CloudEvent's data is walked again, from the parsed tree.
	enveloped := slices.ContainsFunc(d.shapes.seen, func(h hole) bool { return h.node.slot == d.plan.envelope.specVersion })
	if d.shapes.learning && fault == nil && !d.tooDeep && d.parsed == 1 && !enveloped {
		d.shapes.learn(text)
	}
	d.shapes.learning = false
	d.shapes.seen = d.shapes.seen[:0]
	return fault
}

func (d *Decoder) walkJSON(text []byte) *Fault {
	root, err := d.parse(text)
	switch {
	case err != nil && strings.Contains(err.Error(), "too big depth"):
		return tooDeep
	case errors.Is(err, errTooMany):
		return &Fault{Subject: "the record", Cause: fmt.Sprintf("has more than the limit of %d values", event.MaxValues)}
	case err != nil:
		return &Fault{Subject: "the record", Cause: "is not valid JSON"}
	case root.Type() != fastjson.TypeObject:
		return &Fault{Subject: "the record", Cause: "is not a JSON object"}
	}
	d.object = root
	d.walkChildren(d.root, root, 1)
	return nil
}

// field returns a field of the contract, or nil. An object or array there rejects the record.
func (d *Decoder) field(f event.Field) []byte {
	v := &d.values[d.mapping.mapped[f]]
	if v.text == nil && v.tree == nil {
		v = &d.values[d.mapping.native[f]]
	}
	switch {
	case v.text != nil:
		return v.text
	case v.tree != nil:
		d.misshapen = &Fault{Subject: f.String(), Cause: "is an object or an array, not text"}
	}
	return d.mapping.defaults[f]
}

func (d *Decoder) readContract() *Fault {
	d.mapping, d.recorded = &d.plan.mapping, 0
	if d.cloud.present {
		return d.readCloudContract()
	}
	d.Event.Tenant = d.field(event.TenantID)
	if len(d.plan.versions) > 0 {
		version := d.field(event.SchemaVersion)
		major, _, _ := bytes.Cut(version, []byte("."))
		d.mapping = d.plan.versions[string(major)]
		if d.mapping == nil {
			return &Fault{Subject: event.SchemaVersion.String(), Value: string(version), Cause: "is not one of input.versions"}
		}
		d.Event.Tenant = d.field(event.TenantID)
	}
	for _, field := range d.mapping.metered {
		if v := &d.values[d.mapping.native[field]]; v.text == nil && v.tree == nil {
			v.text = d.field(field)
		}
	}
	d.eventType = d.field(event.EventType)
	if fault := d.readTimes(); fault != nil {
		return fault
	}
	if fault := d.requireName(event.EventType.String(), d.eventType); fault != nil {
		return fault
	}
	return d.requireName(event.TenantID.String(), d.Event.Tenant)
}

const notUTF8 = "is not UTF-8 text; save the file as UTF-8"

// isUTF8 checks a property of the current record. The data of a CloudEvent may have come from base64.
func (d *Decoder) isUTF8(text []byte) bool { return d.allUTF8 && !d.cloud.present || utf8.Valid(text) }

func (d *Decoder) requireName(subject string, text []byte) *Fault {
	switch {
	case text == nil:
		return d.missing(subject)
	case !d.isUTF8(text):
		return &Fault{Subject: subject, Value: string(text), Cause: notUTF8}
	}
	return d.refuseRounded(subject, text)
}

func (d *Decoder) missing(subject string) *Fault {
	if d.cloud.present {
		return &Fault{Subject: "the CloudEvent", Cause: "has no " + subject}
	}
	return &Fault{Subject: subject, Cause: "is missing"}
}

// refuseRounded is written to be inlined, since nearly no text gets past its first test.
func (d *Decoder) refuseRounded(subject string, text []byte) *Fault {
	if len(text) > 3 && text[len(text)-3] == '+' {
		return d.rounded(subject, text)
	}
	return nil
}

func (d *Decoder) rounded(subject string, text []byte) *Fault {
	if d.layout != nil && files.Rounded(text) {
		return &Fault{Subject: subject, Value: string(text), Cause: "was rounded by a spreadsheet; export that column as text"}
	}
	return nil
}
