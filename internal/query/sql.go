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
func (a *Answers) bySQL(ctx context.Context, reader warehouse.Querier, q *query) (totals []total, source Source, err error) {
	s := a.statement(reader.Dialect(), q)
	each := func(name string, visit func([]warehouse.Cell) error) error {
		sql, err := s.render(reader.Dialect(), a.days, name)
		if err != nil {
			return err
		}
		return warehouse.Each(ctx, reader, sql, visit)
	}
	if s.Detail {
		if err := each("detail gap", q.checkDetail); err != nil {
			return nil, "", err
		}
	}
	if q.definition != "" {
		if err := each("redefined", func([]warehouse.Cell) error { q.redefined = true; return nil }); err != nil {
			return nil, "", err
		}
	}
	err = each("totals", func(row []warehouse.Cell) error {
		if row[7].Text != "0" {
			return q.errOutdated()
		}
		t, err := totalOf(row)
		totals = append(totals, t)
		source = Source(row[5].Text).and(Source(row[6].Text))
		return cmp.Or(err, q.checkSize(len(totals)))
	})
	if err != nil || source != "" || q.only != "" {
		return totals, cmp.Or(source, q.only), err
	}
	sql, err := s.render(reader.Dialect(), a.days, "coverage")
	if err != nil {
		return nil, "", err
	}
	covered, err := coverageByKind(ctx, reader, sql)
	return nil, q.sourceOfNothing(covered[tables.Backfill]), err
}

// totalOf reads a row of the template "totals".
func totalOf(row []warehouse.Cell) (t total, err error) {
	var errs [4]error
	t.events, errs[0] = strconv.ParseInt(row[1].Text, 10, 64)
	t.bucket, errs[1] = strconv.Atoi(row[8].Text)
	t.unknown = row[0].Kind == warehouse.Null
	if !t.unknown {
		var number decimal.Decimal
		number, errs[2] = decimal.Parse([]byte(row[0].Text))
		t.number = decimal.SumOf(number)
	}
	t.at, errs[3] = strconv.ParseInt(row[2].Text, 10, 64)
	t.source = Source(row[3].Text).and(Source(row[4].Text))
	t.unit = row[len(row)-1].Text
	for _, key := range row[9 : len(row)-1] {
		t.keys = append(t.keys, key.Text)
	}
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
	return refuse("a filter on %s would miss events of %s in the window at %s: detail is kept for 7 days, and serves only the definition and detail paths that it was written with; "+
		"backfill the range, or choose one after that window", strings.Join(q.fields(detailField), ", "), q.meter.Slug, gap[0].Text)
}

func (q *query) errOutdated() error {
	return refuse("part of the range was computed before meter %s was grouped by %s; backfill it, or choose a later range",
		q.meter.Slug, strings.Join(q.fields(dimensionField), " and "))
}

func (q *query) checkSize(rows int) error {
	if q.maxRows > 0 && rows > q.maxRows {
		return refuse("the answer has more than %d rows; choose longer buckets, fewer groups or a filter", q.maxRows)
	}
	return nil
}
