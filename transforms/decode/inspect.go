package decode

import (
	"fmt"
	"slices"

	"tallyline/schemas/event"
	"tallyline/schemas/instant"
	"tallyline/schemas/property"
)

// EventType returns the type of the last record that decoded.
func (d *Decoder) EventType() string { return string(d.eventType) }

// Identity returns the kind of identity of the last record that decoded, and its parts.
func (d *Decoder) Identity() (kind string, parts [][]byte) { return identityNames[d.identity], d.parts }

// HasKey reports whether the last record's event id, or any part of its identity, is the key.
func (d *Decoder) HasKey(key string) bool {
	return slices.ContainsFunc(d.parts, func(part []byte) bool { return string(part) == key }) ||
		!d.cloud.present && string(d.field(event.EventID)) == key
}

// IsCloudEvent reports whether the last record was one.
func (d *Decoder) IsCloudEvent() bool { return d.cloud.present }

// CorrectionProperties returns the names under which records like the last one have their
// correction and their corrected_at.
func (d *Decoder) CorrectionProperties() (kind, at string) {
	if d.cloud.present {
		return event.Correction.String(), "correctedat"
	}
	return d.plan.nameOf(d.mapping.mapped[event.Correction]), d.plan.nameOf(d.mapping.mapped[event.CorrectedAt])
}

// WhyNot says why the last record has no reading for the meter with the given index.
func (d *Decoder) WhyNot(meter int) string {
	at := slices.IndexFunc(d.planned.meters, func(m meterPlan) bool { return m.index == meter })
	if at < 0 {
		return fmt.Sprintf("its type is %q, and the meter takes %q", d.eventType, d.plan.config.Meters[meter].EventType)
	}
	m := &d.planned.meters[at]
	for i := range m.conditions {
		c := &m.conditions[i]
		text := d.subjectOf(m, c)
		holds, fault := d.judge(c, text)
		switch {
		case holds || fault != nil:
		case text == nil:
			return fmt.Sprintf("the meter filters on %s, which it lacks", property.Path(c.Property))
		default:
			return fmt.Sprintf("the meter's filter leaves out %s %.100q", property.Path(c.Property), text)
		}
	}
	if d.Event.Occurred >= m.span.To {
		return "it occurred at or after the meter's eventTo, " + instant.Format(m.span.To)
	}
	return "it occurred before the meter's eventFrom, " + instant.Format(int64(m.EventFrom))
}
