package web

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// The bounds of a request.
const (
	DefaultRows  = 1000
	MostRows     = 50_000
	mostOffset   = 10_000_000
	mostRepeats  = 64
	longestValue = 2048
)

var rowParams = []Param{
	{
		Name: "limit",
		Type: Integer,
		Doc:  fmt.Sprintf("The most rows to return: %d unless given, and at most %d.", DefaultRows, MostRows),
	},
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
func (e *Endpoint) parse(query string) (Args, error) {
	given, err := url.ParseQuery(query)
	if err != nil {
		return Args{}, BadRequest("the query string cannot be read: %v", err)
	}
	args := Args{Values: url.Values{}}
	var names []string
	for _, p := range e.params() {
		names = append(names, p.Name)
		if p.NotEmpty && slices.Contains(given[p.Name], "") {
			return Args{}, BadRequest("%s is empty; name one, or leave the parameter out to get all", p.Name)
		}
		values := slices.DeleteFunc(given[p.Name], func(value string) bool { return value == "" })
		if err := p.check(values); err != nil {
			return Args{}, err
		}
		if len(values) > 0 {
			args.Values[p.Name] = values
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			return Args{}, BadRequest("%s has no parameter %q; it takes: %s", e.Path, name, strings.Join(names, ", "))
		}
	}
	return args.withPage()
}

// withPage sets Limit and Offset from their parameters, which are known to be whole numbers.
func (a Args) withPage() (Args, error) {
	switch {
	case a.Has("limit"):
		a.Limit, _ = strconv.Atoi(a.Get("limit"))
	case a.csv():
		a.Limit = MostRows
	default:
		a.Limit = DefaultRows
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
