package query

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Comparison is a Usage with fast and final numbers side by side.
type Comparison struct {
	Heading
	Rows []ComparisonRow `json:"rows"`
}

// ComparisonRow lacks a side that has no events.
type ComparisonRow struct {
	Place
	Fast  *Reading `json:"fast"`
	Final *Reading `json:"final"`
	// Compared is how much of the bucket both sides cover. The readings are of those windows alone.
	Compared time.Duration `json:"compared"`
}

// Compare answers with the fast and the final numbers of the windows that both a stream and a
// backfill cover. In any other window a difference would only say that one of them did not run.
func (a *Answers) Compare(ctx context.Context, question UsageQuestion) (*Comparison, error) {
	q, err := a.planUsage(&question)
	if err != nil {
		return nil, err
	}
	if q.needsDetail() {
		return nil, refuse("detail is kept for a window's final numbers or its fast ones, "+
			"so they cannot be compared under a filter on %s", q.fields(detailField)[0])
	}
	q.common, err = a.commonWindows(ctx, q)
	if err != nil {
		return nil, err
	}
	if len(q.common) == 0 {
		return &Comparison{q.heading(Fast, question.Zone), []ComparisonRow{}}, nil
	}
	var both []total
	var source Source
	for _, q.only = range []Source{Fast, Final} {
		totals, side, err := a.totals(ctx, q)
		if err != nil {
			return nil, err
		}
		both = append(both, totals...)
		if len(totals) > 0 {
			source = source.and(side)
		}
	}
	heading := q.heading(cmp.Or(source, Fast), question.Zone)
	return &Comparison{heading, q.sideBySide(both, question.Zone)}, nil
}

// sideBySide makes one row of each place's fast and final totals.
func (q *query) sideBySide(totals []total, zone *time.Location) []ComparisonRow {
	slices.SortFunc(totals, byPlace)
	rows := []ComparisonRow{}
	for i, t := range totals {
		if i == 0 || byPlace(totals[i-1], t) != 0 {
			bucket := calendar.Spans{{From: q.edges[t.bucket], To: q.edges[t.bucket+1]}}
			compared := time.Duration(q.common.Intersect(bucket).Length())
			rows = append(rows, ComparisonRow{Place: q.place(&t, zone), Compared: compared})
		}
		row := &rows[len(rows)-1]
		reading := t.reading(q.aggregation)
		if t.source == Fast {
			row.Fast = &reading
		} else {
			row.Final = &reading
		}
	}
	return rows
}

// commonWindows returns those of a query's range that both a stream and a backfill cover.
func (a *Answers) commonWindows(ctx context.Context, q *query) (calendar.Spans, error) {
	reader, err := a.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	covered, err := a.statement(reader.Dialect(), q).coverageByKind(ctx, reader)
	if err != nil {
		return nil, err
	}
	return covered[tables.Stream].Intersect(covered[tables.Backfill]).Intersect(calendar.Spans{q.span}), nil
}

// coverageByKind returns the windows of the range's days that each kind of run covers.
func (s *statement) coverageByKind(ctx context.Context, reader warehouse.Querier) (map[string]calendar.Spans, error) {
	covered := map[string]calendar.Spans{}
	err := s.each(ctx, reader, "coverage", func(row []warehouse.Cell) error {
		kind := row[0].Text
		from, fromErr := time.Parse(time.RFC3339, row[1].Text)
		to, toErr := time.Parse(time.RFC3339, row[2].Text)
		covered[kind] = append(covered[kind], calendar.Span{From: from.UnixNano(), To: to.UnixNano()})
		return errors.Join(fromErr, toErr)
	})
	for kind, spans := range covered {
		covered[kind] = calendar.Union(spans...)
	}
	return covered, err
}
