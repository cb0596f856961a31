package decode

import (
	"cmp"
	"slices"

	"tallyline/io/files"
	"tallyline/schemas/event"
)

// A closed period keeps its input, but late records may come in a format that only a later one knows.

// Hints tell a file reader what the decoder will look for, under any of its inputs.
func (d *Decoder) Hints() files.Hints {
	hints := d.inputs[0].plan.hints()
	for _, input := range d.inputs[1:] {
		later := input.plan.hints()
		for _, name := range later.Names {
			if !slices.Contains(hints.Names, name) {
				hints.Names = append(hints.Names, name)
			}
		}
		hints.Numbers = slices.Concat(hints.Numbers, later.Numbers)
		// Of the layout, only the decimal mark can change a value.
		later.CSV.Decimal = cmp.Or(hints.CSV.Decimal, later.CSV.Decimal)
		hints.CSV = later.CSV
	}
	return hints
}

// decodeByAny takes the first input that can read the record, unless a later one finds more values in
// the same event. If none can, the fault is that of the last.
func (d *Decoder) decodeByAny(record *files.Record, source string, ordinals *Ordinals) (fault *Fault) {
	var best *properties
	var first event.Event
	most := 0
	for _, d.properties = range d.inputs {
		fault = d.decode(record, source, ordinals)
		if fault != nil {
			continue
		}
		values, lacking := d.countValues()
		if best == nil {
			first = d.Event
		} else if values <= most || d.Event.Fingerprint != first.Fingerprint || d.Event.Occurred != first.Occurred {
			continue
		}
		best, most = d.properties, values
		// Reading a row again would give it the next ordinal, and so another identity.
		if !lacking || d.identity == byRow {
			return nil
		}
	}
	if best == nil {
		return fault
	}
	if best == d.properties { // the last one tried
		return nil
	}
	d.properties = best
	return d.decode(record, source, ordinals)
}

func (d *Decoder) countValues() (values int, lacking bool) {
	for reading := range d.Event.EachReading {
		if reading.Outcome == event.Measured {
			values++
		} else {
			lacking = true
		}
	}
	return values, lacking
}
