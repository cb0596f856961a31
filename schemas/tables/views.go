package tables

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"text/template"
	"time"

	"tallyline/schemas/measure"
)

// View is a query with a name. Its file in views/ begins with a comment that documents it.
type View struct {
	Name string
	Doc  string
	SQL  string
}

// Dialect spells what the warehouses' SQL does not share. Each function takes and returns SQL.
type Dialect struct {
	Relation   func(name string) string
	AddSeconds func(timestamp string, seconds int64) string
	FormatDate func(date, layout string) string
	// MonthOf is the first day of a date's month.
	MonthOf func(date string) string
	// Sum adds decimals exactly, and is NULL rather than an error past 20 digits.
	Sum func(decimal string) string
	// Divide rounds half to even to 18 decimals.
	Divide  func(decimal, integer string) string
	Decimal func(integer string) string
	// Quote makes a literal of any valid UTF-8.
	Quote func(text string) string
	// Property is the text under a key, which is not SQL, of a flat JSON object.
	Property func(object, key string) string
	// Steps counts the whole steps of some seconds from a Unix time to a timestamp.
	Steps func(timestamp string, from, seconds int64) string
}

// Arithmetic returns the part of the dialect in which aggregations are spelled.
func (d Dialect) Arithmetic() measure.Arithmetic {
	return measure.Arithmetic{Sum: d.Sum, Divide: d.Divide, Decimal: d.Decimal}
}

// List spells some texts for IN, which takes no empty list.
func (d Dialect) List(texts []string) string {
	if len(texts) == 0 {
		return "NULL"
	}
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = d.Quote(text)
	}
	return strings.Join(quoted, ", ")
}

//go:embed views
var viewFiles embed.FS

// meteringViews lists each view after those that it reads.
var meteringViews = []string{
	"runs", "coverage", "usage_fast", "usage_final", "usage", "usage_members", "usage_daily", "usage_monthly",
	"rejects", "late_events", "usage_expected", "divergence", "findings", "statement_lines",
	"top_by_window", "event_detail", "quota_status",
}

// ViewNames lists each view after those that it reads.
func ViewNames() []string { return slices.Concat(meteringViews, settlementViews) }

// Templates returns the views and their parts, from which further queries can be built.
func Templates(d Dialect, window time.Duration) (*template.Template, error) {
	return template.New("").Funcs(template.FuncMap{
		"from":         d.Relation,
		"formatDate":   d.FormatDate,
		"monthOf":      d.MonthOf,
		"decimal":      d.Decimal,
		"aggregations": func() []measure.SQL { return measure.AllSQL(d.Arithmetic()) },
		"windowEnd":    func(start string) string { return d.AddSeconds(start, int64(window/time.Second)) },
	}).ParseFS(viewFiles, "views/*.sql")
}

// Claimed returns a relation with those rows of a table that the current runs of a kind wrote.
func Claimed(d Dialect, table, kind string) string {
	var join strings.Builder
	if err := template.Must(Templates(d, 0)).ExecuteTemplate(&join, "claimed", kind); err != nil {
		panic(fmt.Sprintf("the embedded template always renders: %v", err))
	}
	return fmt.Sprintf("(SELECT r.* FROM %s AS r %s) AS claimed", d.Relation(table), &join)
}

// Views returns all views of a warehouse whose windows have the given length.
func Views(d Dialect, window time.Duration) ([]View, error) {
	templates, err := Templates(d, window)
	if err != nil {
		return nil, err
	}
	var views []View
	for _, name := range ViewNames() {
		var text strings.Builder
		if err := templates.ExecuteTemplate(&text, name+".sql", nil); err != nil {
			return nil, fmt.Errorf("view %s: %w", name, err)
		}
		comment, sql, _ := strings.Cut(text.String(), "\n")
		views = append(views, View{Name: name, Doc: strings.TrimPrefix(comment, "-- "), SQL: sql})
	}
	return views, nil
}
