//go:build cgo

package tables_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/local"
	"tallyline/schemas/tables"
)

var update = flag.Bool("update", false, "rewrite docs/reference/views.md")

const (
	referencePage = "../../docs/reference/views.md"
	updateCommand = "go test ./schemas/tables -run TestReference -update"
)

func TestReference(t *testing.T) {
	var page strings.Builder
	fmt.Fprintf(&page, "# Views and tables\n\nGenerated from `schemas/tables` by `%s`. Do not edit.\n", updateCommand)
	writeViews(t, &page)
	writeTables(&page)
	if *update {
		if err := os.WriteFile(referencePage, []byte(page.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(stored), page.String()); diff != "" {
		t.Errorf("docs/reference/views.md is out of date; run %s (-stored +declared):\n%s", updateCommand, diff)
	}
}

func writeViews(t *testing.T, page *strings.Builder) {
	t.Helper()
	// Only the views' names and comments are wanted, so any dialect will do.
	one := func(string) string { return "" }
	two := func(_, _ string) string { return "" }
	views, err := tables.Views(tables.Dialect{
		Relation: one, MonthOf: one, Sum: one, Decimal: one, FormatDate: two, Divide: two, AddSeconds: func(string, int64) string { return "" },
	}, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	page.WriteString("\n## Views\n\nQuery these. Most of their columns come from the [tables](#tables), which describe them.\n\n")
	page.WriteString("| View | Holds | Columns |\n|---|---|---|\n")
	reader := openEmptyWarehouse(t)
	for _, view := range views {
		var columns []string
		header := func(names []string) error { columns = names; return nil }
		if err := reader.Query(t.Context(), "SELECT * FROM "+view.Name, header, func([]warehouse.Cell) error { return nil }); err != nil {
			t.Fatalf("view %s: %v", view.Name, err)
		}
		fmt.Fprintf(page, "| `%s` | %s | `%s` |\n", view.Name, cell(view.Doc), strings.Join(columns, "`, `"))
	}
}

func writeTables(page *strings.Builder) {
	page.WriteString("\n## Tables\n\nTables only grow, so they also hold the rows that later runs superseded.\n")
	firstWith := map[string]string{} // the first table, by its list of columns
	for _, table := range tables.All() {
		fmt.Fprintf(page, "\n### `%s`\n\n%s\n\n", table.Name, table.Doc)
		columns := "| Column | Type | Meaning |\n|---|---|---|\n"
		for _, column := range table.Columns {
			columns += fmt.Sprintf("| `%s` | %s | %s |\n", column.Name, column.Type, cell(column.Doc))
		}
		if first, seen := firstWith[columns]; seen {
			fmt.Fprintf(page, "It has the columns of [`%s`](#%[1]s).\n", first)
			continue
		}
		firstWith[columns] = table.Name
		page.WriteString(columns)
	}
}

func cell(text string) string { return strings.ReplaceAll(text, "|", `\|`) }

func openEmptyWarehouse(t *testing.T) warehouse.Reader {
	t.Helper()
	folder, err := local.At(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	writer, err := folder.Lock(t.Context(), tables.Backfill, warehouse.Settings{Window: time.Minute, Timezone: "UTC"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	first := &tables.Catalog{Runs: []tables.Run{{RunID: "first", State: tables.Published}}}
	if err := errors.Join(writer.Publish(t.Context(), nil, first), writer.Close()); err != nil {
		t.Fatal(err)
	}
	reader, err := folder.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := reader.Close(); err != nil {
			t.Error(err)
		}
	})
	return reader
}
