package decode

import (
	"strings"

	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
	"tallyline/schemas/property"
	"tallyline/schemas/wire"
)

// measure gives the event a reading for each meter that takes it. Meters never see each other's
// faults.
func (d *Decoder) measure(record *files.Record, source string) {
	e := &d.Event
	if d.countries != nil {
		d.values[d.plan.country] = value{text: d.countries.Of(d.textOf(d.plan.ip))}
	}
	for _, m := range d.candidates() {
		passes, fault := d.passes(m)
		if e.Kind == event.Void || !passes {
			continue
		}
		reading := event.Reading{Meter: m.index}
		if fault == nil {
			fault = d.read(m, &reading)
		}
		if fault != nil {
			reading = event.Reading{Meter: m.index, Outcome: event.Unreadable, Group: []byte(fault.Subject + " " + fault.Cause), Value: []byte(fault.String())}
			d.trailer = OriginOf(record, source).Append(d.trailer[:0])
			e.Trailer = d.trailer
		}
		e.Readings = reading.Append(e.Readings)
		if m.details != nil && reading.Outcome == event.Measured {
			d.addDetail(m)
		}
	}
	if len(e.Readings) == 0 {
		e.Trailer = d.eventType
	}
}

// addDetail never fails: detail must not decide whether an event counts.
func (d *Decoder) addDetail(m *meterPlan) {
	d.group = d.group[:0]
	for _, detail := range m.details {
		switch text := d.textFor(m, detail.slot); {
		case text == nil:
			d.group = append(append(d.group, detail.label...), "null"...)
		case d.isUTF8(text):
			d.group = wire.AppendQuoted(append(d.group, detail.label...), text)
		default:
			d.group = wire.AppendQuoted(append(d.group, detail.label...), validText(string(text)))
		}
	}
	d.group = append(d.group, '}')
	d.Event.AddDetail(m.index, d.group)
}

// passes reports whether no condition rules the event out, with a fault if one cannot be judged.
func (d *Decoder) passes(m *meterPlan) (ok bool, fault *Fault) {
	for i := range m.conditions {
		c := &m.conditions[i]
		holds, unjudged := d.judge(c, d.subjectOf(m, c))
		if unjudged != nil {
			fault = unjudged
		} else if !holds {
			return false, nil
		}
	}
	return m.span.Contains(d.Event.Occurred), fault
}

func (d *Decoder) read(m *meterPlan, reading *event.Reading) *Fault {
	fault := func(path config.Path, text []byte, cause string) *Fault {
		return &Fault{Subject: property.Path(path).String(), Value: string(text), Cause: cause}
	}
	if m.value != unread {
		reading.Value = d.textFor(m, m.value)
		if reading.Value == nil {
			reading.Outcome = event.Absent
			return nil
		}
		if m.Aggregation.Numeric() {
			value, err := decimal.Parse(reading.Value)
			if err != nil {
				return fault(m.ValueProperty, reading.Value, err.Error())
			}
			reading.Value = value.AppendBytes(d.number[:0])
		} else if !d.isUTF8(reading.Value) {
			return fault(m.ValueProperty, reading.Value, notUTF8)
		}
	}
	var unit []byte
	if m.keepsUnits {
		unit = d.field(event.Unit)
		if d.misshapen != nil {
			return d.misshapen
		} else if !d.isUTF8(unit) {
			return fault(config.Path{event.Unit.String()}, unit, notUTF8)
		}
	}
	d.group = wire.AppendBytes(d.group[:0], unit)
	for i, slot := range m.groups {
		text := d.textFor(m, slot)
		if !d.isUTF8(text) {
			return fault(m.GroupBy[m.Dimensions()[i]], text, notUTF8)
		}
		d.group = wire.AppendBytes(d.group, text)
	}
	reading.Group = d.group
	return nil
}

// maxRawBytes is how much of a rejected record the warehouse keeps. Its file has the rest.
const maxRawBytes = 64 << 10

// OriginOf describes a record for the list of rejects.
func OriginOf(record *files.Record, source string) event.Origin {
	return event.Origin{Source: files.Label(source), Position: validText(record.Position()), Raw: validText(string(record.Raw[:min(len(record.Raw), maxRawBytes)]))}
}

func validText(text string) string { return strings.ToValidUTF8(text, "\ufffd") }

// EventType returns the type of the last record that decoded.
func (d *Decoder) EventType() string { return string(d.eventType) }

// Identity returns the kind of identity of the last record that decoded, and its parts.
func (d *Decoder) Identity() (kind string, parts [][]byte) { return identityNames[d.identity], d.parts }
