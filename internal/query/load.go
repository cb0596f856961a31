package query

import (
	"context"
	"slices"

	"github.com/parquet-go/parquet-go"

	"tallyline/io/warehouse/local"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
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
		i := slices.IndexFunc(loads, func(l *load) bool { return l.blocks[0].side == s.side && l.blocks[0].serial == s.serial })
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
		if l.files, err = snapshot.Files(tableOf[first.side], first.meter.Slug, l.spans.Hull(), first.serial); err != nil {
			return nil, 0, err
		}
		l.claims, _ = snapshot.Claims(first.meter.Slug, l.spans.Hull())
		for _, file := range l.files {
			rows += file.Rows(l.spans...)
		}
	}
	return loads, rows, nil
}

// The columns that a load reads, of which a COUNT needs none from valueColumn on.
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

func columnsOf(how config.Aggregation) []string {
	names := []string{"meter", "window_start", "run_id", "lineage", "definition", "aggregation", "tenant_id", "dimensions", "unit", "events"}
	switch how {
	case config.Count:
		return names
	case config.Avg:
		return append(names, "total")
	case config.Latest:
		return append(names, "value", "latest_at")
	}
	return append(names, "value")
}

func (l *load) run(ctx context.Context) error {
	meter := l.blocks[0].meter
	for _, file := range l.files {
		// Rows come in runs that go to one place, or to none.
		var to *block
		var page *sheet
		var window tables.Micros
		var run, lineage string
		err := file.Each(l.spans, columnsOf(meter.Aggregation), func(c [][]parquet.Value) error {
			for i := range c[meterColumn] {
				if string(c[meterColumn][i].ByteArray()) != meter.Slug {
					continue
				}
				if w := tables.Micros(c[windowColumn][i].Int64()); w != window || string(c[runColumn][i].ByteArray()) != run || string(c[lineageColumn][i].ByteArray()) != lineage {
					window = w
					run = string(c[runColumn][i].ByteArray())
					lineage = string(c[lineageColumn][i].ByteArray())
					to = l.blockOf(window.Nanos(), run)
					if to != nil {
						page = to.sheetOf(window.Nanos(), run, lineage)
					}
				}
				if to != nil && c[eventsColumn][i].Int64() > 0 {
					to.add(page, c, i)
				}
			}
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
func (b *block) add(s *sheet, c [][]parquet.Value, i int) {
	if string(c[aggregationColumn][i].ByteArray()) != string(b.meter.Aggregation) || len(c) > valueColumn && len(c[valueColumn][i].ByteArray()) != decimal.Size {
		s.odd = true
		return
	}
	if len(s.series) == 0 {
		s.definition = string(c[definitionColumn][i].ByteArray())
	}
	series := b.seriesOf(c[tenantColumn][i].ByteArray(), c[unitColumn][i].ByteArray(), c[dimensionsColumn][i].ByteArray())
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
