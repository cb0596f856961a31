package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"tallyline/io/warehouse"
	"tallyline/io/web"
	"tallyline/schemas/currency"
	"tallyline/schemas/tables"
)

// report is an endpoint that is one query of a view, in the SQL that both warehouses speak.
type report struct {
	path, summary string
	view          string
	filters       []filter
	columns       []column
	// orderBy ends in a key, so that pages neither overlap nor skip.
	groupBy, orderBy string
	// currentMeters leaves out the meters that the config lacks, unless one is asked for. No
	// run will ever bring their rows up to date.
	currentMeters bool
}

// filter is a parameter, and a condition with a %s for its value.
type filter struct {
	web.Param
	condition string
}

func only(param, column string) filter {
	isCustomer := param == "tenant" || param == "party"
	return filter{web.Param{Name: param, Doc: "Only this " + param + ".", NotEmpty: isCustomer}, column + " = %s"}
}

var (
	meterFilter  = only("meter", "meter")
	tenantFilter = only("tenant", "tenant_id")
)

type column struct {
	web.Field
	// sql is empty for the view's column of that name.
	sql string
	// summed adds sql up exactly, and money shows at least the minor digits of the row's currency.
	summed, money bool
}

func of(name string, t web.Type, doc string) column {
	return column{Field: web.Field{Name: name, Type: t, Doc: doc}}
}

func count(name, sql, doc string) column { return of(name, web.Integer, doc).from(sql) }

func money(name, doc string) column {
	c := of(name, web.Decimal, doc)
	c.money = true
	return c
}

func (c column) from(sql string) column {
	c.sql = sql
	return c
}

// sumOf is NULL if a part is, or past 20 digits.
func (c column) sumOf(sql string) column {
	c.sql, c.summed = sql, true
	return c.orNull()
}

func (c column) orNull() column {
	c.Nullable = true
	return c
}

// sqlTypes has the types of filters that are not compared as text.
var sqlTypes = map[web.Type]string{web.Date: "DATE", web.Boolean: "BOOL"}

func (r *report) sql(d tables.Dialect, a web.Args, meters []string) string {
	var selected []string
	for _, c := range r.columns {
		sql := cmp.Or(c.sql, c.Name)
		if c.summed {
			sql = fmt.Sprintf("IF(COUNT(%s) = COUNT(*), %s, NULL)", sql, d.Sum(sql))
		}
		selected = append(selected, sql+" AS "+c.Name)
	}
	sql := "SELECT " + strings.Join(selected, ", ") + " FROM " + r.view + " AS v WHERE TRUE"
	if r.currentMeters && !a.Has(meterFilter.Name) {
		sql += " AND meter IN (" + d.List(meters) + ")"
	}
	for _, f := range r.filters {
		if !a.Has(f.Name) {
			continue
		}
		literal := d.Quote(a.Get(f.Name))
		if sqlType, ok := sqlTypes[f.Type]; ok {
			literal = "CAST(" + literal + " AS " + sqlType + ")"
		}
		sql += " AND " + fmt.Sprintf(f.condition, literal)
	}
	if r.groupBy != "" {
		sql += " GROUP BY " + r.groupBy
	}
	return fmt.Sprintf("%s ORDER BY %s LIMIT %d OFFSET %d", sql, r.orderBy, a.Limit+1, a.Offset)
}

func (s *Site) endpointOf(r report) web.Endpoint {
	e := web.Endpoint{Path: r.path, Summary: r.summary}
	for _, f := range r.filters {
		e.Params = append(e.Params, f.Param)
	}
	for _, c := range r.columns {
		e.Columns = append(e.Columns, c.Field)
	}
	e.Answer = func(ctx context.Context, a web.Args) (web.Answer, error) {
		return s.readers.answer(ctx, s.Answers.Read, func(reader warehouse.Reader) (web.Answer, error) {
			rows, err := r.rows(ctx, reader, r.sql(reader.Dialect(), a, s.Config.Slugs()))
			return web.Answer{Rows: rows}, err
		})
	}
	return e
}

// rows stops as soon as the answer is too large to send.
func (r *report) rows(ctx context.Context, reader warehouse.Querier, sql string) ([]cells, error) {
	var rows []cells
	size := 0
	err := warehouse.Each(ctx, reader, sql, func(row cells) error {
		for _, cell := range row {
			size += len(cell.Text)
		}
		if size > web.LargestAnswer {
			return web.ErrTooLarge
		}
		rows = append(rows, r.withMinorDigits(slices.Clone(row)))
		return nil
	})
	return rows, err
}

// withMinorDigits only ever adds zeros.
func (r *report) withMinorDigits(row cells) cells {
	for i, c := range r.columns {
		if !c.money || row[i].Kind == warehouse.Null {
			continue
		}
		code := row[slices.IndexFunc(r.columns, func(c column) bool { return c.Name == "currency" })].Text
		digits, _ := currency.MinorDigits(code)
		if whole, fraction, _ := strings.Cut(row[i].Text, "."); len(fraction) < digits {
			row[i].Text = whole + "." + fraction + strings.Repeat("0", digits-len(fraction))
		}
	}
	return row
}
