package mapping

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tallyline/io/cdc"
	"tallyline/schemas/document"
	"tallyline/schemas/property"
)

// binding says where a table's fields are among the columns of some rows.
type binding struct {
	*table
	fields [document.Fields]boundField
	others []boundField // that are kept for matchOn, by name
	// missing lists the fields that have no default, and are mapped to a column that is not there.
	missing []string
	noted   bool // by a Coverage
}

// boundField is where one value comes from.
type boundField struct {
	name     string
	column   int // or -1
	fallback []byte
}

func (f *boundField) of(values [][]byte) []byte {
	if f.column >= 0 {
		value := values[f.column]
		if len(value) > 0 && (len(value) != 4 || string(value) != "NULL" && string(value) != "null") {
			return value
		}
	}
	return f.fallback
}

// has reports whether the rows have a column for a field.
func (b *binding) has(field int) bool { return b.fields[field].column >= 0 }

func isCSV(c *cdc.Change) bool { return c.Before == nil && c.After == nil }

// checkColumns names a mapped column that a row should have. Plain JSON and Parquet may leave out
// their nulls, and so may a value that is nested in a column. Coverage checks those.
func (b *binding) checkColumns(c *cdc.Change) error {
	for _, field := range b.missing {
		column := b.column(field)
		if isCSV(c) || c.Format != cdc.Plain && !strings.Contains(column, ".") {
			const cause = "is missing: there is no column %s; correct settlement.tables.%s.fields, or give it a default"
			return &FieldFault{Field: field, Cause: fmt.Sprintf(cause, column, b.name)}
		}
	}
	return nil
}

// find prefers the column that is spelt exactly as the table spells it.
func (t *table) find(field string, columns []string) boundField {
	name := t.column(field)
	index := slices.Index(columns, name)
	if index < 0 {
		folded := property.Fold(name)
		index = slices.IndexFunc(columns, func(column string) bool { return property.Fold(column) == folded })
	}
	return boundField{name: field, column: index, fallback: []byte(t.Defaults[field])}
}

func (t *table) bind(columns []string) *binding {
	b := &binding{table: t}
	others := map[string]boundField{}
	for i, name := range columns {
		others[name] = boundField{name: name, column: i}
	}
	for name := range t.Defaults {
		others[name] = t.find(name, columns)
	}
	for _, name := range slices.Sorted(maps.Keys(t.Fields)) {
		others[name] = t.find(name, columns)
		_, hasDefault := t.Defaults[name]
		isStated := name == "kind" && t.Kind != ""
		if others[name].column < 0 && !hasDefault && !isStated {
			b.missing = append(b.missing, name)
		}
	}
	for i, name := range document.FieldNames {
		b.fields[i] = t.find(name, columns)
		delete(others, name)
	}
	if t.Kind != "" {
		b.fields[document.FieldKind] = boundField{name: "kind", column: -1, fallback: []byte(t.Kind)}
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		b.others = append(b.others, others[name])
	}
	return b
}

// plan is how all rows with the same columns and origin are read. With neither bindings nor a
// fault, they are skipped.
type plan struct {
	bindings []*binding
	fault    error
}

func (p *plan) skips() bool { return p.fault == nil && len(p.bindings) == 0 }

var (
	errNoTable = errors.New("the row has no kind, and no table reads its file; " +
		"add a kind column, or name the file under settlement.tables.NAME.files")
	errAmbiguous = errors.New("several of settlement.tables fit the row; say under files which of them read its file")
)

// planFor binds the tables that name the rows' origin: their file, or the table of their change.
// Failing those, rows with a kind, an id and an amount are documents as they stand. But once any
// tables are listed, the changes of other tables have no documents.
func (r *Reader) planFor(columns []string, c *cdc.Change, file string) (p plan) {
	for _, t := range r.tablesOfChange(c, file) {
		p.bindings = append(p.bindings, t.bind(columns))
	}
	namesTable := c.Table != ""
	if len(p.bindings) > 0 || namesTable && len(r.tables) > 0 {
		return p
	}
	native := r.native.bind(columns)
	if native.has(document.FieldKind) && native.has(document.FieldID) && native.has(document.FieldAmount) {
		return plan{bindings: []*binding{native}}
	}
	if namesTable {
		return plan{}
	}
	p = r.planByColumns(columns)
	switch {
	case !p.skips():
		return p
	case native.has(document.FieldKind):
		return plan{bindings: []*binding{native}}
	}
	return plan{fault: errNoTable}
}

// planByColumns binds the tables without files that find their id, amount and date.
func (r *Reader) planByColumns(columns []string) (p plan) {
	for _, t := range r.tablesWithoutFiles() {
		b := t.bind(columns)
		if !b.has(document.FieldID) || !b.has(document.FieldAmount) || !b.has(document.FieldDate) {
			continue
		}
		sameAmount := func(other *binding) bool { return other.column("amount") == b.column("amount") }
		if slices.ContainsFunc(p.bindings, sameAmount) {
			return plan{fault: errAmbiguous}
		}
		p.bindings = append(p.bindings, b)
	}
	return p
}
