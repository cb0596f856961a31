package web

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"tallyline/io/warehouse"
)

// Endpoint is one call of the API. Its checks, its answer's layout and its part of the OpenAPI document
// all come from this.
type Endpoint struct {
	Path    string // below /api/v1/
	Summary string
	Params  []Param
	// Facts hold for the whole answer, and Columns for each of its rows. One with Columns also takes
	// limit, offset and format.
	Facts, Columns []Field
	Answer         func(context.Context, Args) (Answer, error)
}

// Answer has a cell for each of its endpoint's Facts and Columns. Its rows begin at Args.Offset. One more
// than Args.Limit tells that there are others.
type Answer struct {
	Facts []warehouse.Cell
	Rows  [][]warehouse.Cell
	// AsOf is zero if the warehouse was read for this answer.
	AsOf time.Time
}

// Type is that of a parameter or a field.
type Type int

// The types.
const (
	Text    Type = iota
	Decimal      // a string in JSON, lest it be read as a float; only a field
	Integer
	Boolean
	Time  // RFC 3339
	Date  // YYYY-MM-DD
	Names // a list of strings; only a field
	Keys  // an object of strings and nulls; only a field
)

// Field is a key of an answer.
type Field struct {
	Name     string
	Type     Type
	Nullable bool
	Doc      string
}

// Param is a key of a request's query string. An empty value counts as none, unless NotEmpty.
type Param struct {
	Name               string
	Type               Type
	Doc                string
	Required, Repeated bool
	// NotEmpty is for a filter that keeps one customer from seeing the others.
	NotEmpty bool
	OneOf    []string
}

// The bounds of a request.
const (
	DefaultRows  = 1000
	MostRows     = 50_000
	mostOffset   = 10_000_000
	mostRepeats  = 64
	longestValue = 2048
)

var rowParams = []Param{
	{Name: "limit", Type: Integer, Doc: fmt.Sprintf("The most rows to return: %d unless given, and at most %d.", DefaultRows, MostRows)},
	{Name: "offset", Type: Integer, Doc: "The rows to skip."},
	{
		Name: "format", OneOf: []string{formatJSON, formatCSV, formatExcel},
		Doc: "CSV has only the rows. It is refused, and never cut, if there are more than limit, " +
			"which is then the most unless given. excel is CSV that opens unchanged in Excel.",
	},
}

func (e *Endpoint) params() []Param {
	if e.Columns == nil {
		return e.Params
	}
	return slices.Concat(e.Params, rowParams)
}

// Args are the parameters of a request, which have been checked against their types.
type Args struct {
	url.Values
	Limit, Offset int
}

func (a Args) csv() bool { return a.Get("format") == formatCSV || a.Get("format") == formatExcel }

// Page cuts the rows that were asked for out of all.
func Page[R any](a Args, all []R) []R {
	return all[min(a.Offset, len(all)):min(a.Offset+a.Limit+1, len(all))]
}

// parse refuses a key that it does not know, since a filter that is ignored gives a wrong number.
func (e *Endpoint) parse(query string) (a Args, err error) {
	if a.Values, err = url.ParseQuery(query); err != nil {
		return a, BadRequest("the query string cannot be read: %v", err)
	}
	var names []string
	for _, p := range e.params() {
		names = append(names, p.Name)
		if p.NotEmpty && slices.Contains(a.Values[p.Name], "") {
			return a, BadRequest("%s is empty; name one, or leave the parameter out to get all", p.Name)
		}
		a.Values[p.Name] = slices.DeleteFunc(a.Values[p.Name], func(v string) bool { return v == "" })
		if len(a.Values[p.Name]) == 0 {
			a.Del(p.Name)
		}
		if err := p.check(a.Values[p.Name]); err != nil {
			return a, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(a.Values)) {
		if !slices.Contains(names, name) {
			return a, BadRequest("%s has no parameter %q; it takes: %s", e.Path, name, strings.Join(names, ", "))
		}
	}
	a.Limit = DefaultRows
	if a.Has("limit") {
		a.Limit, _ = strconv.Atoi(a.Get("limit")) // it was checked
	} else if a.csv() {
		a.Limit = MostRows
	}
	a.Offset, _ = strconv.Atoi(a.Get("offset")) // which is 0 without one
	if a.Limit < 1 || a.Limit > MostRows || a.Offset > mostOffset {
		return a, BadRequest("limit is from 1 to %d, and offset at most %d", MostRows, mostOffset)
	}
	return a, nil
}

func (p Param) check(values []string) error {
	switch {
	case p.Required && len(values) == 0:
		return BadRequest("%s is missing. %s", p.Name, p.Doc)
	case !p.Repeated && len(values) > 1 || len(values) > mostRepeats:
		return BadRequest("%s is given too often", p.Name)
	}
	for _, value := range values {
		if len(value) > longestValue || !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			return BadRequest("%s is not UTF-8 text of at most %d bytes without NUL", p.Name, longestValue)
		}
		if wanted, ok := p.accepts(value); !ok {
			return BadRequest("%s is %s, and not %q", p.Name, wanted, value)
		}
	}
	return nil
}

func (p Param) accepts(value string) (wanted string, ok bool) {
	switch p.Type {
	case Integer:
		_, err := strconv.ParseUint(value, 10, 31)
		return "a whole number", err == nil
	case Boolean:
		return "true or false", value == "true" || value == "false"
	case Time:
		_, err := time.Parse(time.RFC3339, value)
		return "a time such as 2026-03-12T08:00:00Z", err == nil
	case Date:
		day, err := time.Parse(time.DateOnly, value)
		return "a day such as 2026-03-12", err == nil && day.Year() > 0
	}
	return "one of " + strings.Join(p.OneOf, ", "), p.OneOf == nil || slices.Contains(p.OneOf, value)
}

// Problem is an error that has a status and a code of its own. Any other is "failed".
type Problem struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"error"`
}

func (p *Problem) Error() string { return p.Message }

// BadRequest blames the caller.
func BadRequest(format string, args ...any) error {
	return &Problem{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

// NoWarehouse says that nothing has been written yet.
func NoWarehouse(cause error) error {
	return &Problem{http.StatusServiceUnavailable, "no_warehouse", cause.Error()}
}

// OverBudget says that a query would have cost too much.
func OverBudget(cause error) error {
	return &Problem{http.StatusTooManyRequests, "over_budget", cause.Error()}
}
