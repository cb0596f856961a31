package decode

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fastjson"

	"tallyline/io/files"
	"tallyline/io/geoip"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
)

// Decoder validates records and reduces them to events. It is not safe for concurrent use.
type Decoder struct {
	// Event is the last record. After a fault it has the tenant and the arrival, where known.
	Event event.Event

	*properties               // those of the input that read the last record
	inputs      []*properties // the config's own, and then its later ones
	now         int64
	calendar    calendar.Calendar
	countries   *geoip.Countries

	// Of the current chunk:
	layout  *files.Layout // nil unless it is a table
	allUTF8 bool
	message *files.Message
	overlap *files.Overlap
	// inMessage replaces a file's ordinals for messages, because a message may be delivered twice.
	inMessage Ordinals

	// Of the current record:
	object    *fastjson.Value // unless it is a CSV row
	mapping   *mapping
	cloud     cloudEvent
	misshapen *Fault // some field has a form that rejects the record
	eventType []byte
	planned   *typePlan
	identity  identityKind
	recorded  int64 // its recorded_at
	respelled []respelling

	// Buffers that all records share:
	parts               [][]byte // of the identity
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
func (d *Decoder) Each(chunk *files.Chunk, ordinals *Ordinals, visit func(*files.Record, *Fault) error) error {
	if err := d.begin(chunk); err != nil {
		return err
	}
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
			closes := d.calendar.Closes(d.calendar.WindowStart(d.Event.Occurred))
			d.Event.Turn = chunk.Segment.Number
			d.Event.Missed = chunk.Segment.Watermark >= closes
		}
		if fault != nil && d.layout != nil {
			isHeader, err := d.layout.RepeatsHeader(record.Cells)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", chunk.Source, record.Position(), err)
			}
			if isHeader { // as where exports have been joined
				return nil
			}
		}
		return visit(record, fault)
	})
}

// begin readies the decoder for the records of a chunk.
func (d *Decoder) begin(chunk *files.Chunk) (err error) {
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
	d.message = nil
	d.allUTF8 = chunk.IsUTF8()
	d.overlap = chunk.Overlap
	return nil
}

// decode reads one record by the current input.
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

// readProperties fills the plan's slots from a record of any format.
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

// walkRecord reads a JSON record, by a known shape if it has one.
func (d *Decoder) walkRecord(text []byte) *Fault {
	if known := d.shapes.find(text); known != nil {
		d.fill(known, text)
		return nil
	}
	fault := d.walkJSON(text)
	// A CloudEvent's data is walked again, from the parsed tree, which a shape does not give.
	isCloudEvent := slices.ContainsFunc(d.shapes.seen, func(h hole) bool {
		return h.node.slot == d.plan.envelope.specVersion
	})
	if d.shapes.learning && fault == nil && !d.tooDeep && d.parsed == 1 && !isCloudEvent {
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
		return tooManyValues
	case err != nil:
		return recordFault("is not valid JSON")
	case root.Type() != fastjson.TypeObject:
		return recordFault("is not a JSON object")
	}
	d.object = root
	d.walkChildren(d.root, root, 1)
	return nil
}
