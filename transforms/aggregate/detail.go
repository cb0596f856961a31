package aggregate

import (
	"encoding/binary"
	"encoding/hex"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
)

// Detailer makes the rows of single events, for meters with detail. It is not safe for concurrent use.
type Detailer struct {
	maker     rowMaker
	streaming bool
	digests   []string // by meter
	series    []byte
	one       tables.Number
}

// NewDetailer returns the detailer of a job.
func NewDetailer(j *job.Job, c *config.Config) *Detailer {
	d := &Detailer{maker: rowMaker{runID: j.RunID, meters: metersOf(j, c)}, streaming: j.Streaming()}
	d.one = d.maker.number(decimal.FromInt(1), true)
	for i := range c.Meters {
		d.digests = append(d.digests, c.DetailDefinition(&c.Meters[i]))
	}
	return d
}

// Row describes a measured reading of an event in a window and day.
func (d *Detailer) Row(e *event.Event, reading *event.Reading, window int64, day calendar.Day) tables.Detail {
	r := &d.maker
	d.series = appendSeries(d.series[:0], e, reading)
	m, tenant, unit, dimensions := r.describe(d.series)
	row := tables.Detail{
		RunID:       r.runID,
		Meter:       m.Slug,
		Lineage:     m.lineage,
		Digest:      d.digests[reading.Meter],
		Day:         day,
		WindowStart: tables.MicrosOf(window),
		TenantID:    tenant,
		Dimensions:  dimensions,
		Unit:        unit,
		OccurredAt:  tables.MicrosOf(e.Occurred),
		ArrivedAt:   tables.MicrosOf(e.Arrival),
		Detail:      r.keep(e.DetailOf(reading.Meter)),
		Value:       d.one,
	}
	if m.aggregation.Numeric() {
		row.Value = r.number(m.aggregation.Number(reading.Value), true)
	} else {
		row.Member = r.keep(reading.Value)
	}
	if m.aggregation.Timed() {
		row.LatestAt = e.Occurred
	}
	if d.streaming { // A stream may write an event twice, and the view tells the copies by this.
		d.series = binary.BigEndian.AppendUint64(d.series[:0], e.Fingerprint.Hi)
		d.series = binary.BigEndian.AppendUint64(d.series, e.Fingerprint.Lo)
		r.json = hex.AppendEncode(r.json[:0], d.series)
		row.Fingerprint = r.keep(r.json)
	}
	return row
}
