//go:build cgo

package local

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tallyline/schemas/tables"
)

var word = regexp.MustCompile(`\w+`)

// indirect matches the SQL that can reach tables and views without naming them.
var indirect = regexp.MustCompile(`(?i)\b(show|pragma|information_schema|query|query_table|(duckdb|pg|sqlite)_\w+)\b`)

// wordsOf returns those of some SQL, in lower case.
func wordsOf(sql string) map[string]bool {
	words := map[string]bool{}
	for _, found := range word.FindAllString(strings.ToLower(sql), -1) {
		words[found] = true
	}
	return words
}

// needs returns the tables and views that a query may read, each view after those that it reads.
func needs(query string, allTables []tables.Description, allViews []tables.View) ([]tables.Description, []tables.View) {
	named := wordsOf(query)
	var views []tables.View
	for _, view := range slices.Backward(allViews) {
		if !named[view.Name] {
			continue
		}
		views = slices.Insert(views, 0, view)
		maps.Copy(named, wordsOf(view.SQL))
	}
	unnamed := func(table tables.Description) bool { return !named[table.Name] }
	return slices.DeleteFunc(slices.Clone(allTables), unnamed), views
}

// readsSuperseded reports whether a query reads a table itself, and so the rows of all its runs.
func readsSuperseded(query, table string) bool {
	if table == tables.TypeNotes.Name { // it has no view, and is asked only about current runs
		return false
	}
	for _, kind := range []string{tables.Backfill, tables.Recount} {
		query = strings.ReplaceAll(query, tables.Claimed(dialect, table, kind), "")
	}
	return wordsOf(query)[table]
}

var columnTypes = map[tables.ColumnType]string{
	tables.Text:      "VARCHAR",
	tables.Integer:   "BIGINT",
	tables.Boolean:   "BOOLEAN",
	tables.Decimal:   "DECIMAL(38, 18)",
	tables.Date:      "DATE",
	tables.Timestamp: "TIMESTAMPTZ",
}

var globEscaper = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

// selectTable returns SQL for the rows of some files. Columns that an earlier release did not write
// are NULL.
func selectTable(table tables.Description, files []stored) string {
	// Files of one width have the same columns, which spares DuckDB opening each to learn them.
	byWidth := map[int][]string{}
	for _, file := range files {
		byWidth[file.Columns] = append(byWidth[file.Columns], quote(globEscaper.Replace(file.path())))
	}
	var parts []string
	for width, paths := range byWidth {
		const selectFiles = "SELECT * FROM read_parquet([%s], hive_partitioning = false, union_by_name = %t)"
		parts = append(parts, fmt.Sprintf(selectFiles, strings.Join(paths, ", "), width != len(table.Columns)))
	}
	if len(parts) == 1 && len(byWidth[len(table.Columns)]) > 0 {
		return parts[0]
	}
	var nulls []string
	for _, column := range table.Columns {
		nulls = append(nulls, fmt.Sprintf(`NULL::%s AS "%s"`, columnTypes[column.Type], column.Name))
	}
	slices.Sort(parts)
	parts = slices.Insert(parts, 0, "SELECT "+strings.Join(nulls, ", ")+" WHERE false")
	return "SELECT * FROM (" + strings.Join(parts, " UNION ALL BY NAME ") + ")"
}
