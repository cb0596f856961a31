package query

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/measure"
)

// TenantKey names the tenant where a dimension could be named.
const TenantKey = "tenant_id"

// Selection chooses some of a meter's events.
type Selection struct {
	Meter string
	// Last is a length of time that ends with the window that is open now. Without it, the range is
	// From up to, but without, To. Either is whole windows.
	Last     time.Duration
	From, To time.Time
	// Tenant is empty for all.
	Tenant string
	// Where lists, by the name of a dimension or a detail property, the values that it may have.
	// Empty text stands for a missing value.
	Where map[string][]string
}

type fieldKind int

const (
	tenantField fieldKind = iota
	dimensionField
	detailField
)

// field is something that an event has.
type field struct {
	kind fieldKind
	name string
}

type filter struct {
	field
	values []string
}

// query is a question that has been checked.
type query struct {
	meter       *config.Meter
	aggregation *measure.Aggregation // the meter's
	span        calendar.Span
	filters     []filter
	groups      []field
	// edges are the starts of the buckets, and the end of the last. Without any there is one bucket.
	edges []int64
	// whole holds the buckets that the range does not cut, and that have ended.
	whole calendar.Span
	// only is Fast or Final to take that side alone, in the windows of common, which is then not
	// empty. Else final numbers replace fast ones.
	only   Source
	common calendar.Spans
	// top is how many of each unit's largest totals are wanted, if not all.
	top int
	// maxRows refuses a larger result, unless it is zero.
	maxRows int
	// once says that its rows are not worth keeping in memory.
	once bool
	// definition is the meter's, unless that is of no interest. Working the query out sets redefined
	// if the range has rows of another.
	definition string
	redefined  bool
}

func (q *query) needsDetail() bool {
	return slices.ContainsFunc(q.filters, func(f filter) bool { return f.kind == detailField })
}

// fields returns the names of those of a kind that the query filters or groups by.
func (q *query) fields(kind fieldKind) (names []string) {
	all := slices.Clone(q.groups)
	for _, f := range q.filters {
		all = append(all, f.field)
	}
	for _, f := range all {
		if f.kind == kind && !slices.Contains(names, f.name) {
			names = append(names, f.name)
		}
	}
	return names
}

func (a *Answers) meter(slug string) (*config.Meter, error) {
	slugs := a.config.Slugs()
	if i := slices.Index(slugs, slug); i >= 0 {
		return &a.config.Meters[i], nil
	}
	return nil, refuse("%q is not a meter; the config has %s", slug, cmp.Or(strings.Join(slugs, ", "), "none"))
}

// plan checks a selection and its groups.
func (a *Answers) plan(s Selection, groupBy []string) (*query, error) {
	meter, err := a.meter(s.Meter)
	if err != nil {
		return nil, err
	}
	q := &query{meter: meter, aggregation: meter.Measure(), maxRows: a.options.MaxRows}
	if q.span, err = a.span(s); err != nil {
		return nil, err
	}
	if q.filters, err = filtersOf(meter, s); err != nil {
		return nil, err
	}
	if q.groups, err = groupsOf(meter, groupBy); err != nil {
		return nil, err
	}
	return q, nil
}

func filtersOf(m *config.Meter, s Selection) ([]filter, error) {
	var filters []filter
	if s.Tenant != "" {
		filters = append(filters, filter{field{tenantField, TenantKey}, []string{s.Tenant}})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Where)) {
		f, err := fieldOf(m, name)
		if err != nil {
			return nil, err
		}
		filters = append(filters, filter{f, s.Where[name]})
	}
	invalid := func(value string) bool { return !utf8.ValidString(value) }
	for _, f := range filters {
		if len(f.values) == 0 || slices.ContainsFunc(f.values, invalid) {
			return nil, refuse("the filter on %s needs a value, in UTF-8", f.name)
		}
	}
	return filters, nil
}

func groupsOf(m *config.Meter, names []string) ([]field, error) {
	var groups []field
	for _, name := range names {
		f, err := fieldOf(m, name)
		switch {
		case err != nil:
			return nil, err
		case f.kind == detailField:
			return nil, refuse("%s is a detail property of %s, which can filter but not group; "+
				"move it to groupBy to group by it", name, m.Slug)
		case slices.Contains(groups, f):
			return nil, refuse("%s is named twice among the groups", name)
		}
		groups = append(groups, f)
	}
	return groups, nil
}

func fieldOf(m *config.Meter, name string) (field, error) {
	switch {
	case m.GroupBy[name] != nil:
		return field{dimensionField, name}, nil
	case name == TenantKey:
		return field{tenantField, name}, nil
	case m.Detail[name] != nil:
		return field{detailField, name}, nil
	}
	known := slices.Concat([]string{TenantKey}, m.Dimensions(), m.Details())
	return field{}, refuse("meter %s has no dimension or detail property %q; it has %s",
		m.Slug, name, strings.Join(known, ", "))
}

func (a *Answers) span(s Selection) (span calendar.Span, err error) {
	window := a.config.Window
	switch ranged := !s.From.IsZero() || !s.To.IsZero(); {
	case s.Last != 0 && ranged:
		return span, refuse("ask for the last stretch of time or for a range, and not both")
	case s.Last < 0 || s.Last == 0 && (s.From.IsZero() || s.To.IsZero()):
		return span, refuse("ask for a last stretch of time above zero, or for a range with a start and an end")
	case s.Last%a.days.Window != 0:
		return span, refuse("the last %s are not whole windows of %s", config.Duration(s.Last), window)
	case s.Last > 0:
		s.To = timeOf(a.days.WindowStart(a.options.Now().UnixNano())).Add(a.days.Window)
		s.From = s.To.Add(-s.Last)
	}
	for _, edge := range []time.Time{s.From, s.To} {
		if err := checkYear(edge); err != nil {
			return span, err
		}
		if start := timeOf(a.days.WindowStart(edge.UnixNano())); !start.Equal(edge) {
			return span, refuse("%s lies within a window of %s; use %s or %s",
				spell(edge), window, spell(start), spell(start.Add(a.days.Window)))
		}
	}
	if !s.From.Before(s.To) {
		return span, refuse("the range's start, %s, is not before its end, %s", spell(s.From), spell(s.To))
	}
	return calendar.Span{From: s.From.UnixNano(), To: s.To.UnixNano()}, nil
}

// checkYear allows for 2000 to begin in any zone.
func checkYear(t time.Time) error {
	if t.Year() >= 2200 || t.Add(24*time.Hour).Year() < 2000 {
		return refuse("%s is not a time from 2000 to 2199", spell(t))
	}
	return nil
}

func timeOf(instant int64) time.Time { return time.Unix(0, instant).UTC() }

func spell(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
