package query

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
)

// bySQL has the warehouse work out a query's totals, and the source of them all.
func (a *Answers) bySQL(ctx context.Context, reader warehouse.Querier, q *query) ([]total, Source, error) {
	s := a.statement(reader.Dialect(), q)
	if s.Detail {
		if err := s.each(ctx, reader, "detail gap", q.checkDetail); err != nil {
			return nil, "", err
		}
	}
	if q.definition != "" {
		err := s.each(ctx, reader, "redefined", func([]warehouse.Cell) error {
			q.redefined = true
			return nil
		})
		if err != nil {
			return nil, "", err
		}
	}
	var totals []total
	var source Source
	err := s.each(ctx, reader, "totals", func(row []warehouse.Cell) error {
		if row[anyOutdatedCell].Text != "0" {
			return q.errOutdated()
		}
		t, err := totalOf(row)
		totals = append(totals, t)
		source = Source(row[firstOfAllCell].Text).and(Source(row[lastOfAllCell].Text))
		return cmp.Or(err, q.checkSize(len(totals)))
	})
	if err != nil || source != "" || q.only != "" {
		return totals, cmp.Or(source, q.only), err
	}
	covered, err := s.coverageByKind(ctx, reader)
	return nil, q.sourceOfNothing(covered[tables.Backfill]), err
}

// The cells of a row of the template "totals". The keys follow the bucket, and the unit is last.
const (
	amountCell = iota
	eventsCell
	timeCell
	firstSourceCell
	lastSourceCell
	firstOfAllCell
	lastOfAllCell
	anyOutdatedCell
	bucketCell
)

func totalOf(row []warehouse.Cell) (t total, err error) {
	var errs [4]error
	t.unknown = row[amountCell].Kind == warehouse.Null
	if !t.unknown {
		var number decimal.Decimal
		number, errs[0] = decimal.Parse([]byte(row[amountCell].Text))
		t.Number = decimal.SumOf(number)
	}
	t.Events, errs[1] = strconv.ParseInt(row[eventsCell].Text, 10, 64)
	t.At, errs[2] = strconv.ParseInt(row[timeCell].Text, 10, 64)
	t.bucket, errs[3] = strconv.Atoi(row[bucketCell].Text)
	t.source = Source(row[firstSourceCell].Text).and(Source(row[lastSourceCell].Text))
	for _, key := range row[bucketCell+1 : len(row)-1] {
		t.keys = append(t.keys, key.Text)
	}
	t.unit = row[len(row)-1].Text
	return t, errors.Join(errs[:]...)
}

// sourceOfNothing is that of an answer without events, given the windows that backfills cover.
func (q *query) sourceOfNothing(final calendar.Spans) Source {
	switch covered := final.Intersect(calendar.Spans{q.span}).Length(); {
	case q.only != "" || covered == 0:
		return cmp.Or(q.only, Fast)
	case covered == q.span.To-q.span.From:
		return Final
	}
	return Mixed
}

func (q *query) checkDetail(gap []warehouse.Cell) error {
	if gap[0].Kind == warehouse.Null {
		return nil
	}
	return refuse("a filter on %s would miss events of %s in the window at %s: "+
		"detail is kept for 7 days, and serves only the definition and detail paths that it was written with; "+
		"backfill the range, or choose one after that window",
		strings.Join(q.fields(detailField), ", "), q.meter.Slug, gap[0].Text)
}

func (q *query) errOutdated() error {
	return refuse("part of the range was computed before meter %s was grouped by %s; "+
		"backfill it, or choose a later range",
		q.meter.Slug, strings.Join(q.fields(dimensionField), " and "))
}

func (q *query) checkSize(rows int) error {
	if q.maxRows > 0 && rows > q.maxRows {
		return refuse("the answer has more than %d rows; choose longer buckets, fewer groups or a filter", q.maxRows)
	}
	return nil
}
