package decode

import (
	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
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
			reading.Outcome = event.Unreadable
			reading.Group = []byte(fault.withoutValue())
			reading.Value = []byte(fault.String())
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
		d.group = append(d.group, detail.label...)
		text := d.textFor(m, detail.slot)
		switch {
		case text == nil:
			d.group = append(d.group, "null"...)
		case d.isUTF8(text):
			d.group = wire.AppendQuoted(d.group, text)
		default:
			d.group = wire.AppendQuoted(d.group, validText(string(text)))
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

// read fills in the value and the group of a meter's reading.
func (d *Decoder) read(m *meterPlan, reading *event.Reading) *Fault {
	if m.value != unread {
		reading.Value = d.textFor(m, m.value)
		if reading.Value == nil {
			reading.Outcome = event.Absent
			return nil
		}
		if m.numeric {
			value, err := decimal.Parse(reading.Value)
			if err != nil {
				return propertyFault(m.ValueProperty, reading.Value, err.Error())
			}
			reading.Value = value.AppendBytes(d.number[:0])
		} else if !d.isUTF8(reading.Value) {
			return propertyFault(m.ValueProperty, reading.Value, notUTF8)
		}
	}
	var unit []byte
	if m.keepsUnits {
		unit = d.field(event.Unit)
		if d.misshapen != nil {
			return d.misshapen
		}
		if !d.isUTF8(unit) {
			return propertyFault(config.Path{event.Unit.String()}, unit, notUTF8)
		}
	}
	d.group = wire.AppendBytes(d.group[:0], unit)
	for i, slot := range m.groups {
		text := d.textFor(m, slot)
		if !d.isUTF8(text) {
			return propertyFault(m.GroupBy[m.Dimensions()[i]], text, notUTF8)
		}
		d.group = wire.AppendBytes(d.group, text)
	}
	reading.Group = d.group
	return nil
}
