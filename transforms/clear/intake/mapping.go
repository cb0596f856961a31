package intake

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"tallyline/io/cdc"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/document"
	"tallyline/schemas/instant"
	"tallyline/schemas/property"
)

// table is one of settlement.tables, or the nameless one of rows that are documents as they stand.
type table struct {
	config.SettlementTable
	name   string
	times  instant.Parser
	epochs instant.Parser          // without the layout
	days   map[string]calendar.Day // by their spelling
	texts  strings.Builder         // allocates for many at once
}

func newTable(name string, t config.SettlementTable, zone *time.Location) *table {
	return &table{
		SettlementTable: t, name: name, times: instant.Parser{Zone: zone, Layout: t.TimeLayout}, epochs: instant.Parser{Zone: zone},
		days: map[string]calendar.Day{},
	}
}

// column returns the name of the column that holds a field.
func (t *table) column(field string) string {
	return cmp.Or(property.Path(t.Fields[field]).Name(), field)
}

func (t *table) readsTable(database, name string) bool {
	wanted := cmp.Or(t.Table, t.name)
	return strings.EqualFold(wanted, name) || strings.EqualFold(wanted, database+"."+name)
}

// Statements is the name of the file of bills that a run makes of statement lines. No table reads it.
const Statements = "statement_lines.bills"

// readsFile matches the glob against the end of the path. A table without one reads the files that bear its name.
func (t *table) readsFile(file string) bool {
	file = filepath.ToSlash(file)
	if path.Base(file) == Statements {
		return false
	}
	if t.Files == "" {
		stem, _, _ := strings.Cut(path.Base(file), ".")
		return strings.EqualFold(stem, cmp.Or(t.Table, t.name))
	}
	glob := strings.TrimPrefix(t.Files, "./")
	return doublestar.MatchUnvalidated(glob, file) || doublestar.MatchUnvalidated("**/"+glob, file)
}

func (r *Reader) tablesWhere(reads func(*table) bool) []*table {
	return slices.DeleteFunc(slices.Clone(r.tables), func(t *table) bool { return !reads(t) })
}

// Hints names the columns that may be read from a file.
func (r *Reader) Hints(file string) files.Hints {
	hints := files.Hints{CSV: r.csv}
	tables := r.tablesWhere(func(t *table) bool { return t.readsFile(file) })
	if len(tables) == 0 {
		tables = append(r.tablesWhere(func(t *table) bool { return t.Files == "" }), r.native)
	}
	for _, t := range tables {
		for _, field := range slices.Concat(document.FieldNames[:], slices.Sorted(maps.Keys(t.Fields))) {
			if !slices.Contains(hints.Names, t.column(field)) {
				hints.Names = append(hints.Names, t.column(field))
			}
		}
		hints.Numbers = append(hints.Numbers, t.column("amount"), t.column("tax_rate"))
	}
	return hints
}

// binding is a table's fields among the columns of some rows.
type binding struct {
	*table
	fields [document.Fields]slot
	others []slot // kept for matchOn, by name
	// unmet are the fields that the table maps to a column that is not there, and that have no default.
	unmet []string
	noted bool // by a Coverage
}

// lacks names a mapped column that a row should have. Plain JSON and Parquet may leave out their
// nulls, and so may a value that is nested in a column.
func (b *binding) lacks(c *cdc.Change) error {
	for _, field := range b.unmet {
		if column := b.column(field); isCSV(c) || c.Format != cdc.Plain && !strings.Contains(column, ".") {
			return &Fault{Field: field, Cause: fmt.Sprintf("is missing: there is no column %s; correct settlement.tables.%s.fields, or give it a default", column, b.name)}
		}
	}
	return nil
}

func isCSV(c *cdc.Change) bool { return c.Before == nil && c.After == nil }

// slot is where a value comes from.
type slot struct {
	name     string
	column   int // or -1
	fallback []byte
}

func (s *slot) of(values [][]byte) []byte {
	if s.column >= 0 {
		if value := values[s.column]; len(value) > 0 && (len(value) != 4 || string(value) != "NULL" && string(value) != "null") {
			return value
		}
	}
	return s.fallback
}

func (t *table) bind(columns []string) *binding {
	find := func(field string) slot {
		s := slot{name: field, fallback: []byte(t.Defaults[field])}
		name := t.column(field)
		s.column = slices.Index(columns, name)
		if s.column < 0 {
			s.column = slices.IndexFunc(columns, func(column string) bool { return property.Fold(column) == property.Fold(name) })
		}
		return s
	}
	b := &binding{table: t}
	others := map[string]slot{}
	for i, name := range columns {
		others[name] = slot{name: name, column: i}
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(t.Fields)), slices.Collect(maps.Keys(t.Defaults))) {
		others[name] = find(name)
	}
	for i, name := range document.FieldNames {
		b.fields[i] = find(name)
		delete(others, name)
	}
	if t.Kind != "" {
		b.fields[document.FieldKind] = slot{name: "kind", column: -1, fallback: []byte(t.Kind)}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Fields)) {
		if _, hasDefault := t.Defaults[name]; !hasDefault && find(name).column < 0 && (name != "kind" || t.Kind == "") {
			b.unmet = append(b.unmet, name)
		}
	}
	b.others = slices.SortedFunc(maps.Values(others), func(a, b slot) int { return strings.Compare(a.name, b.name) })
	return b
}

// shape is how all rows with the same columns and origin are read.
type shape struct {
	bindings []*binding
	fault    error
}

var (
	errNoTable   = errors.New("the row has no kind, and no table reads its file; add a kind column, or name the file under settlement.tables.NAME.files")
	errAmbiguous = errors.New("several of settlement.tables fit the row; say under files which of them read its file")
)

// shapeOf binds the tables that name the rows' origin. Failing those, a row with a kind is a
// document, and a row of a file goes to the tables without files that find their columns in it.
// Once any tables are listed, the changes of others have no documents.
func (r *Reader) shapeOf(columns []string, named []*table, ofFile bool) (s shape) {
	for _, t := range named {
		s.bindings = append(s.bindings, t.bind(columns))
	}
	if len(named) > 0 || !ofFile && len(r.tables) > 0 {
		return s
	}
	native := r.native.bind(columns)
	has := func(b *binding, field int) bool { return b.fields[field].column >= 0 }
	isDocument := has(native, document.FieldKind) && has(native, document.FieldID) && has(native, document.FieldAmount)
	for _, t := range r.tablesWhere(func(t *table) bool { return ofFile && !isDocument && t.Files == "" }) {
		if b := t.bind(columns); has(b, document.FieldID) && has(b, document.FieldAmount) && has(b, document.FieldDate) {
			if slices.ContainsFunc(s.bindings, func(other *binding) bool { return other.column("amount") == b.column("amount") }) {
				return shape{fault: errAmbiguous}
			}
			s.bindings = append(s.bindings, b)
		}
	}
	switch {
	case len(s.bindings) > 0:
	case isDocument || ofFile && has(native, document.FieldKind):
		s.bindings = []*binding{native}
	case ofFile:
		s.fault = errNoTable
	}
	return s
}
