package explain

import (
	"cmp"
	"strings"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
	"tallyline/schemas/wire"
)

// spellValue spells the value of a measured reading.
func spellValue(m *config.Meter, reading event.Reading) string {
	if m.Measure().Numeric() {
		return decimal.FromBytes(reading.Value).String()
	}
	return cmp.Or(string(reading.Value), "1")
}

// describeReading says what a meter made of an event, such as "compute: 1.5 s, region = eu".
func describeReading(c *config.Config, reading event.Reading) string {
	m := &c.Meters[reading.Meter]
	if reading.Outcome == event.Absent {
		return m.Slug + ": skipped, as it has no value"
	}
	if reading.Outcome == event.Unreadable {
		return m.Slug + ": rejected: " + string(reading.Value)
	}
	unit, rest := wire.CutBytes(reading.Group)
	text := m.Slug + ": " + strings.TrimSpace(spellValue(m, reading)+" "+string(unit))
	for _, name := range m.Dimensions() {
		var value []byte
		value, rest = wire.CutBytes(rest)
		text += ", " + name + " = " + cmp.Or(string(value), "null")
	}
	return text
}
