package aggregate

import (
	"fmt"
	"strings"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/instant"
	"tallyline/schemas/job"
	"tallyline/schemas/keyed"
	"tallyline/schemas/measure"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
)

// meter is what rows repeat about one meter.
type meter struct {
	*config.Meter
	aggregation *measure.Aggregation
	definition  string
	lineage     string
	dimensions  []string
	labels      [][]byte // each dimension's name in JSON, with its colon
}

func metersOf(j *job.Job, c *config.Config) []meter {
	meters := make([]meter, len(c.Meters))
	for i := range meters {
		m := meter{Meter: &c.Meters[i], aggregation: c.Meters[i].Measure()}
		m.definition = c.Definition(m.Meter)
		m.lineage = j.Lineage(c, m.Meter)
		m.dimensions = m.Dimensions()
		for _, name := range m.dimensions {
			m.labels = append(m.labels, append(wire.AppendQuoted(nil, name), ':'))
		}
		meters[i] = m
	}
	return meters
}

// rowMaker turns totals into rows. It is not safe for concurrent use.
type rowMaker struct {
	runID  string
	meters []meter
	window int64
	day    calendar.Day
	rows   tables.Batcher

	// Rows share these, which saves several allocations for each.
	text    strings.Builder
	numbers []byte
	json    []byte
}

const sharedBytes = 32 << 10

// addChanged makes a row for each series and member that has changed, other than the keys of top lists.
func (r *rowMaker) addChanged(t *totals) (keysChanged bool) {
	t.noteExceptionalMembers()
	for i, index := range t.changed {
		if r.rows.Usage == nil && len(t.changed)-i > tables.BatchRows/4 {
			r.rows.Usage = tables.NewUsage()
		}
		series := t.series.Key(int(index))
		s := t.series.Value(int(index))
		switch {
		case r.isKey(series):
			keysChanged = true
		case s.exceptions == 0:
			r.addUsage(series, &s.plain)
		default:
			r.addExplained(series, &s.plain, t.exceptionsOf(s))
		}
		r.rows.Added()
	}
	r.addNewMembers(t)
	t.markSent()
	return keysChanged
}

func (r *rowMaker) addNewMembers(t *totals) {
	for i := t.sentMembers; i < t.members.Len(); i++ {
		index, member := wire.CutUint(t.members.Key(i))
		series := t.series.Key(int(index))
		if *t.members.Value(i)&finalClasses == 0 || r.isKey(series) {
			continue
		}
		m, tenant, unit, dimensions := r.describe(series)
		r.rows.Members = append(r.rows.Members, tables.Member{
			RunID:       r.runID,
			Meter:       m.Slug,
			Lineage:     m.lineage,
			Day:         r.day,
			WindowStart: tables.MicrosOf(r.window),
			TenantID:    tenant,
			Dimensions:  dimensions,
			Unit:        unit,
			Member:      r.keep(member),
		})
		r.rows.Added()
	}
}

// addUsage makes the row of a series, and a reject if its sum has overflowed.
func (r *rowMaker) addUsage(series []byte, state *measure.State) {
	m, tenant, unit, dimensions := r.describe(series)
	row := tables.Usage{
		RunID:       r.runID,
		Meter:       m.Slug,
		Definition:  m.definition,
		Lineage:     m.lineage,
		Aggregation: m.aggregation.Name,
		Day:         r.day,
		WindowStart: tables.MicrosOf(r.window),
		TenantID:    tenant,
		Dimensions:  dimensions,
		Unit:        unit,
		Value:       r.number(m.aggregation.Result(state)),
		Events:      state.Events,
		LatestAt:    state.At,
	}
	if m.aggregation.StoresTotal() {
		row.Total = r.number(state.Number.Decimal())
	}
	r.rows.Usage = append(r.rows.Usage, row)
	if row.Value == nil {
		r.rows.Rejects = append(r.rows.Rejects, tables.Reject{
			RunID:       r.runID,
			Key:         fmt.Sprintf("%q %q %s", tenant, unit, dimensions),
			Reason:      tables.OverflowReason,
			Position:    "window " + instant.Format(r.window),
			Raw:         dimensions,
			TenantID:    new(tenant),
			Meter:       &m.Slug,
			Day:         new(r.day),
			WindowStart: new(row.WindowStart),
		})
	}
}

// describe unpacks a series, and spells its dimensions as JSON.
func (r *rowMaker) describe(series []byte) (m *meter, tenant, unit, dimensions string) {
	index, rest := wire.CutUint(series)
	tenantBytes, rest := wire.CutBytes(rest)
	unitBytes, rest := wire.CutBytes(rest)
	m = &r.meters[index]
	r.json = append(r.json[:0], '{')
	for i, label := range m.labels {
		if i > 0 {
			r.json = append(r.json, ',')
		}
		var value []byte
		value, rest = wire.CutBytes(rest)
		if len(value) == 0 {
			r.json = append(append(r.json, label...), "null"...)
		} else {
			r.json = wire.AppendQuoted(append(r.json, label...), value)
		}
	}
	r.json = append(r.json, '}')
	return m, r.keep(tenantBytes), r.keep(unitBytes), r.keep(r.json)
}

// keep copies text into the buffer that rows share.
func (r *rowMaker) keep(text []byte) string {
	if r.text.Cap()-r.text.Len() < len(text) {
		r.text.Reset()
		r.text.Grow(sharedBytes)
	}
	r.text.Write(text)
	return r.text.String()[r.text.Len()-len(text):]
}

// number copies a value into the buffer that rows share. It is NULL unless ok.
func (r *rowMaker) number(value decimal.Decimal, ok bool) tables.Number {
	if !ok {
		return nil
	}
	if len(r.numbers) == cap(r.numbers) {
		r.numbers = make([]byte, 0, sharedBytes)
	}
	r.numbers = value.AppendBytes(r.numbers)
	return tables.Number(r.numbers[len(r.numbers)-decimal.Size:])
}

// tooManySeries names what has the most distinct values among a sample of the meter's series.
func (r *rowMaker) tooManySeries(meterIndex int, sample *totals) error {
	m := &r.meters[meterIndex]
	names := []string{"tenant_id", "unit"}
	for _, name := range m.dimensions {
		names = append(names, "the groupBy dimension "+name)
	}
	distinct := make([]keyed.Table[struct{}], len(names))
	for i := range sample.series.Len() {
		index, rest := wire.CutUint(sample.series.Key(i))
		for part := 0; int(index) == meterIndex && part < len(names); part++ {
			var value []byte
			value, rest = wire.CutBytes(rest)
			distinct[part].Find(value)
		}
	}
	most := 0
	for part := range distinct {
		if distinct[part].Len() > distinct[most].Len() {
			most = part
		}
	}
	return fmt.Errorf(
		"meter %s has more than the limit of %d series in the window at %s; %s has the most values",
		m.Slug, maxSeries, instant.Format(r.window), names[most])
}
