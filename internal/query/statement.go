package query

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/instant"
	"tallyline/schemas/measure"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
)

//go:embed queries.sql
var queries string

// statement is what the templates of queries.sql need. Conditions and keys are SQL over a row r.
type statement struct {
	Aggregation measure.SQL
	View        string
	Only        Source
	Detail      bool
	// Days holds for the meter and the range's days, Windows for its windows too, and Within also for the tenant.
	Days, Windows, Within string
	// Outdated holds for rows from before the meter had a dimension that is asked about.
	// Chosen holds for those too, so that they are noticed.
	Outdated, Chosen string
	// HasDetail holds for detail that the present config would have written.
	HasDetail    string
	Definition   string
	Bucket       string
	Keys         []string
	Top, MaxRows int
	// A stream has finished the windows before Closed, and has written to those before Begun.
	Closed, Begun string

	window time.Duration
}

// writingTime is more than a stream takes to write what it has read.
const writingTime = 15 * time.Second

func (a *Answers) statement(d tables.Dialect, q *query) *statement {
	written := a.options.Now().Add(-writingTime)
	s := &statement{
		Aggregation: q.aggregation.SQL(d.Arithmetic()),
		View:        "usage",
		Only:        q.only,
		Detail:      q.needsDetail(),
		Outdated:    "NOT " + hasKeys(d, "r.dimensions", q.fields(dimensionField)),
		HasDetail:   "r.digest = " + d.Quote(a.config.DetailDefinition(q.meter)),
		Definition:  d.Quote(q.definition),
		Bucket:      bucketSQL(d, q.edges),
		Top:         q.top,
		Closed:      instant.Format(a.open().From),
		Begun:       spell(written.Truncate(time.Second)),
		window:      a.days.Window,
	}
	if q.maxRows > 0 {
		s.MaxRows = q.maxRows + 1
	}
	s.Days = fmt.Sprintf("r.meter = %s AND r.day BETWEEN '%s' AND '%s'",
		d.Quote(q.meter.Slug), a.days.Day(q.span.From), a.days.Day(q.span.To-1))
	s.Windows = s.Days + " AND " + spanSQL(q.span)
	if q.only != "" {
		s.View += "_" + string(q.only)
		s.Windows += " AND " + windowsSQL(q.common)
	}
	s.Within = s.Windows
	conditions := []string{"TRUE"}
	for _, f := range q.filters {
		if f.kind == tenantField {
			s.Within += " AND " + filterSQL(d, f)
		} else {
			conditions = append(conditions, filterSQL(d, f))
		}
	}
	s.Chosen = fmt.Sprintf("(%s OR %s)", strings.Join(conditions, " AND "), s.Outdated)
	for _, group := range q.groups {
		if group.kind == tenantField {
			s.Keys = append(s.Keys, "r.tenant_id")
		} else {
			s.Keys = append(s.Keys, d.Property("r.dimensions", group.name))
		}
	}
	return s
}

// each runs one of the templates.
func (s *statement) each(
	ctx context.Context, reader warehouse.Querier, name string, visit func([]warehouse.Cell) error,
) error {
	templates, err := tables.Templates(reader.Dialect(), s.window)
	if err != nil {
		return err
	}
	if _, err := templates.New("queries").Parse(queries); err != nil {
		return err
	}
	var sql strings.Builder
	if err := templates.ExecuteTemplate(&sql, name, s); err != nil {
		return err
	}
	return warehouse.Each(ctx, reader, sql.String(), visit)
}

func spanSQL(span calendar.Span) string {
	return fmt.Sprintf("r.window_start >= '%s' AND r.window_start < '%s'",
		instant.Format(span.From), instant.Format(span.To))
}

func windowsSQL(windows calendar.Spans) string {
	options := make([]string, len(windows))
	for i, span := range windows {
		options[i] = spanSQL(span)
	}
	return "(" + strings.Join(options, " OR ") + ")"
}

func filterSQL(d tables.Dialect, f filter) string {
	options := make([]string, len(f.values))
	for i, value := range f.values {
		switch f.kind {
		case tenantField:
			options[i] = "r.tenant_id = " + d.Quote(value)
		case dimensionField:
			options[i] = hasMember(d, "r.dimensions", label(f.name)+jsonValue(value))
		case detailField:
			options[i] = hasMember(d, "r.detail", label(f.name)+jsonValue(value))
		}
	}
	return "(" + strings.Join(options, " OR ") + ")"
}

// hasMember searches the text of an object, which is far quicker than parsing it. Writers spell a
// member one way only, and no string holds a bare quote.
func hasMember(d tables.Dialect, object, member string) string {
	return fmt.Sprintf("(STARTS_WITH(%[1]s, %[2]s) OR STRPOS(%[1]s, %[3]s) > 0)",
		object, d.Quote("{"+member), d.Quote(","+member))
}

func hasKeys(d tables.Dialect, object string, keys []string) string {
	conditions := []string{"TRUE"}
	for _, key := range keys {
		conditions = append(conditions, hasMember(d, object, label(key)))
	}
	return "(" + strings.Join(conditions, " AND ") + ")"
}

func label(key string) string { return string(wire.AppendQuoted(nil, key)) + ":" }

func jsonValue(value string) string {
	if value == "" {
		return "null"
	}
	return string(wire.AppendQuoted(nil, value))
}

// bucketSQL numbers a window's bucket, with a case for each run of buckets of one length. So no
// warehouse has to agree with this program about a time zone.
func bucketSQL(d tables.Dialect, edges []int64) string {
	if len(edges) <= 2 {
		return "0"
	}
	const second = int64(time.Second)
	sql := "CASE"
	for first, end := 0, 1; end < len(edges); first, end = end, end+1 {
		length := edges[end] - edges[first]
		for end+1 < len(edges) && edges[end+1]-edges[end] == length {
			end++
		}
		steps := d.Steps("r.window_start", edges[first]/second, length/second)
		sql += fmt.Sprintf(" WHEN r.window_start < '%s' THEN %d + %s", instant.Format(edges[end]), first, steps)
	}
	return sql + " END"
}
