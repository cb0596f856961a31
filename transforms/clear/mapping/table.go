package mapping

import (
	"cmp"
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
		SettlementTable: t,
		name:            name,
		times:           instant.Parser{Zone: zone, Layout: t.TimeLayout},
		epochs:          instant.Parser{Zone: zone},
		days:            map[string]calendar.Day{},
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

// StatementsFile is the name of the file of bills that a run makes of statement lines. No table reads it.
const StatementsFile = "statement_lines.bills"

// readsFile matches the glob against the end of the path. A table without one reads the files that bear its name.
func (t *table) readsFile(file string) bool {
	file = filepath.ToSlash(file)
	if path.Base(file) == StatementsFile {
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

func (r *Reader) tablesOfFile(file string) []*table {
	return r.tablesWhere(func(t *table) bool { return t.readsFile(file) })
}

func (r *Reader) tablesWithoutFiles() []*table {
	return r.tablesWhere(func(t *table) bool { return t.Files == "" })
}

// tablesOfChange goes by the file if the change names no table.
func (r *Reader) tablesOfChange(c *cdc.Change, file string) []*table {
	if c.Table == "" {
		return r.tablesOfFile(file)
	}
	return r.tablesWhere(func(t *table) bool { return t.readsTable(c.Database, c.Table) })
}

// Hints names the columns that may be read from a file.
func (r *Reader) Hints(file string) files.Hints {
	hints := files.Hints{CSV: r.csv}
	tables := r.tablesOfFile(file)
	if len(tables) == 0 {
		tables = append(r.tablesWithoutFiles(), r.native)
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
