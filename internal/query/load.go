package query

import (
	"context"
	"slices"

	"github.com/parquet-go/parquet-go"

	"tallyline/io/warehouse/local"
	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
	"tallyline/schemas/measure"
	"tallyline/schemas/tables"
)

// load brings up to date some blocks of one meter and side, which have all read the same files.
type load struct {
	blocks []*block // in order
	spans  calendar.Spans
	files  []*local.File
	claims []tables.Claim
	serial int64
}

// planLoads also returns how many rows they will read.
func planLoads(snapshot *local.Snapshot, stretches []stretch) (loads []*load, rows int64, err error) {
	for _, s := range stretches {
		i := slices.IndexFunc(loads, func(l *load) bool {
			return l.blocks[0].side == s.side && l.blocks[0].serial == s.serial
		})
		if i < 0 {
			i = len(loads)
			loads = append(loads, &load{serial: snapshot.Serial})
		}
		loads[i].blocks = append(loads[i].blocks, s.block)
		loads[i].spans = append(loads[i].spans, s.span)
	}
	for _, l := range loads {
		first := l.blocks[0]
		l.spans = calendar.Union(l.spans...)
		l.files, err = snapshot.Files(tableOf[first.side], first.meter.Slug, l.spans.Hull(), first.serial)
		if err != nil {
			return nil, 0, err
		}
		l.claims, _ = snapshot.Claims(first.meter.Slug, l.spans.Hull())
		for _, file := range l.files {
			rows += file.Rows(l.spans...)
		}
	}
	return loads, rows, nil
}

// The columns that a load reads, which end before valueColumn if the aggregation reads no value.
const (
	meterColumn = iota
	windowColumn
	runColumn
	lineageColumn
	definitionColumn
	aggregationColumn
	tenantColumn
	dimensionsColumn
	unitColumn
	eventsColumn
	valueColumn
	latestColumn
)

func columnsOf(how *measure.Aggregation) []string {
	names := []string{
		"meter", "window_start", "run_id", "lineage", "definition", "aggregation",
		"tenant_id", "dimensions", "unit", "events",
	}
	if how.StoresTotal() {
		names = append(names, "total")
	} else if how.ReadsValue() {
		names = append(names, "value")
	}
	if how.Timed() {
		names = append(names, "latest_at")
	}
	return names
}

func (l *load) run(ctx context.Context) error {
	columns := columnsOf(l.blocks[0].meter.Measure())
	for _, file := range l.files {
		err := file.Each(l.spans, columns, func(c [][]parquet.Value) error {
			l.addRows(c)
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	for _, b := range l.blocks {
		b.serial = l.serial
	}
	return nil
}

func (l *load) addRows(c [][]parquet.Value) {
	slug := l.blocks[0].meter.Slug
	// Rows come in runs that go to one place, or to none.
	var to *block
	var rows *rowSet
	var window tables.Micros
	var run, lineage string
	for i := range c[meterColumn] {
		if string(c[meterColumn][i].ByteArray()) != slug {
			continue
		}
		w := tables.Micros(c[windowColumn][i].Int64())
		sameRun := string(c[runColumn][i].ByteArray()) == run && string(c[lineageColumn][i].ByteArray()) == lineage
		if w != window || !sameRun {
			window = w
			run = string(c[runColumn][i].ByteArray())
			lineage = string(c[lineageColumn][i].ByteArray())
			to = l.blockOf(window.Nanos(), run)
			if to != nil {
				rows = to.rowSetOf(window.Nanos(), run, lineage)
			}
		}
		if to != nil && c[eventsColumn][i].Int64() > 0 {
			to.add(rows, c, i)
		}
	}
}

// blockOf returns nil for another's window, and for final rows that are not current.
func (l *load) blockOf(window int64, run string) *block {
	claimed := func(claim tables.Claim) bool { return claim.RunID == run && claim.Span().Contains(window) }
	i := slices.IndexFunc(l.blocks, func(b *block) bool { return b.span.Contains(window) })
	if i < 0 || l.blocks[i].side == Final && !slices.ContainsFunc(l.claims, claimed) {
		return nil
	}
	return l.blocks[i]
}

// add keeps, of the revisions of a series, the one with the most events.
func (b *block) add(s *rowSet, c [][]parquet.Value, i int) {
	lacksValue := len(c) > valueColumn && len(c[valueColumn][i].ByteArray()) != decimal.Size
	if lacksValue || string(c[aggregationColumn][i].ByteArray()) != string(b.meter.Aggregation) {
		s.odd = true
		return
	}
	if len(s.series) == 0 {
		s.definition = string(c[definitionColumn][i].ByteArray())
	}
	tenant, unit := c[tenantColumn][i].ByteArray(), c[unitColumn][i].ByteArray()
	series := b.seriesOf(tenant, unit, c[dimensionsColumn][i].ByteArray())
	row := len(s.series)
	events := c[eventsColumn][i].Int64()
	if b.side == Fast {
		row = s.rowOf(series)
	}
	if row == len(s.series) {
		s.series = append(s.series, series)
	} else if events <= s.events[row] {
		return
	}
	put(&s.events, row, events)
	if len(c) > valueColumn {
		put(&s.numbers, row, decimal.FromBytes(c[valueColumn][i].ByteArray()))
	}
	if len(c) > latestColumn {
		put(&s.times, row, c[latestColumn][i].Int64())
	}
}

func put[T any](column *[]T, row int, value T) {
	if row == len(*column) {
		*column = append(*column, value)
	} else {
		(*column)[row] = value
	}
}
