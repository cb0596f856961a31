//go:build cgo

package tables_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"tallyline/internal/testkit/manual"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/local"
	"tallyline/schemas/tables"
)

func TestReference(t *testing.T) {
	page := manual.NewPage(t, "Views and tables", "`schemas/tables`")
	writeViews(t, page)
	writeTables(page)
	page.Check("views.md")
}

func writeViews(t *testing.T, page *manual.Page) {
	t.Helper()
	// Only the views' names and comments are wanted, so any dialect will do.
	one := func(string) string { return "" }
	two := func(_, _ string) string { return "" }
	views, err := tables.Views(tables.Dialect{
		Relation: one, MonthOf: one, Sum: one, Decimal: one, FormatDate: two, Divide: two,
		AddSeconds: func(string, int64) string { return "" },
	}, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	page.Paragraph("## Views")
	page.Paragraph("Query these. Most of their columns come from the [tables](#tables), which describe them.")
	page.Table("View", "Holds", "Columns")
	reader := openEmptyWarehouse(t)
	for _, view := range views {
		addRow := func(columns []string) error {
			page.Row(manual.Code(view.Name), view.Doc, manual.Code(columns...))
			return nil
		}
		ignore := func([]warehouse.Cell) error { return nil }
		if err := reader.Query(t.Context(), "SELECT * FROM "+view.Name, addRow, ignore); err != nil {
			t.Fatalf("view %s: %v", view.Name, err)
		}
	}
}

func writeTables(page *manual.Page) {
	page.Paragraph("## Tables")
	page.Paragraph("Tables only grow, so they also hold the rows that later runs superseded.")
	firstWith := map[string]string{} // the first table, by its columns
	for _, table := range tables.All() {
		page.Paragraph("### `%s`", table.Name)
		page.Paragraph("%s", table.Doc)
		var rows [][]string
		for _, column := range table.Columns {
			rows = append(rows, []string{manual.Code(column.Name), fmt.Sprint(column.Type), column.Doc})
		}
		columns := fmt.Sprint(rows)
		if first, seen := firstWith[columns]; seen {
			page.Paragraph("It has the columns of [`%s`](#%[1]s).", first)
			continue
		}
		firstWith[columns] = table.Name
		page.Table("Column", "Type", "Meaning")
		for _, row := range rows {
			page.Row(row...)
		}
	}
}

func openEmptyWarehouse(t *testing.T) warehouse.Reader {
	t.Helper()
	folder, err := local.At(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	settings := warehouse.Settings{Window: time.Minute, Timezone: "UTC"}
	writer, err := folder.Lock(t.Context(), tables.Backfill, settings, nil)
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
