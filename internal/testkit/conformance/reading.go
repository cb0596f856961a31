package conformance

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"

	"tallyline/internal/testkit/measuretest"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

const (
	awkwardText = "o'brien \"客户\" \\ `;--\n"
	widest      = "-99999999999999999999.999999999999999999"
)

// samples has a hard value of each type, and how a query spells it.
var samples = map[tables.ColumnType]struct {
	node  parquet.Node
	value parquet.Value
	text  string
}{
	tables.Text:    {parquet.String(), parquet.ValueOf(awkwardText), awkwardText},
	tables.Integer: {parquet.Int(64), parquet.Int64Value(1<<53 + 1), "9007199254740993"},
	tables.Boolean: {parquet.Leaf(parquet.BooleanType), parquet.BooleanValue(true), "true"},
	tables.Date:    {parquet.Date(), parquet.Int32Value(20524), "2026-03-12"},
	tables.Timestamp: {
		parquet.Timestamp(parquet.Microsecond),
		parquet.Int64Value(Noon.UnixMicro() + 1), "2026-03-12T12:00:00.000001Z",
	},
	tables.Decimal: {
		parquet.Decimal(decimal.Scale, decimal.Precision, parquet.FixedLenByteArrayType(decimal.Size)),
		parquet.FixedLenByteArrayValue(number(widest)[:]), widest,
	},
}

// sampleFile writes a row of samples and a row of NULLs, whatever the table's columns.
func sampleFile(h *House, w warehouse.Writer, table tables.Description) tally.Output {
	group := parquet.Group{}
	values := map[string]parquet.Value{}
	for _, column := range table.Columns {
		sample := samples[column.Type]
		group[column.Name] = parquet.Optional(sample.node)
		values[column.Name] = sample.value
	}
	schema := parquet.NewSchema(table.Name, group)
	rows := make([]parquet.Row, 2)
	for i, field := range schema.Fields() {
		rows[0] = append(rows[0], values[field.Name()].Level(0, 1, i))
		rows[1] = append(rows[1], parquet.NullValue().Level(0, 0, i))
	}
	var content bytes.Buffer
	writer := parquet.NewWriter(&content, schema)
	path := filepath.Join(w.Staging(), table.Name+rowfile.Extension)
	_, err := writer.WriteRows(rows)
	h.Check(err)
	h.Check(writer.Close())
	h.Check(os.WriteFile(path, content.Bytes(), 0o666))
	return tally.Output{Table: table.Name, Path: path}
}

func publishSamples(h *House, w warehouse.Writer) {
	var files []tally.Output
	for _, table := range tables.All() {
		files = append(files, sampleFile(h, w, table))
	}
	h.Publish(w, RunIn("b1", tables.Published), files...)
}

func everyTableKeepsItsValues(h *House) {
	w := h.Lock(tables.Backfill)
	h.Publish(w, RunIn("b1", tables.Running))
	for _, view := range tables.ViewNames() {
		h.Rows("SELECT * FROM " + view)
	}
	publishSamples(h, w)
	for _, table := range tables.All() {
		var names, texts []string
		for _, column := range table.Columns {
			names = append(names, "t."+column.Name)
			texts = append(texts, samples[column.Type].text)
		}
		got := h.Rows(fmt.Sprintf("SELECT %s FROM %s AS t", strings.Join(names, ", "), table.Name))
		if !slices.Contains(got, strings.Join(texts, " ")) || !slices.Contains(got, strings.Repeat(" ", len(names)-1)) {
			h.Errorf("%s holds %q", table.Name, got)
		}
	}
	// Older rows are NULL in a column that was added, also where its Go type has no NULL.
	catalog, err := w.Catalog(h.Context())
	h.Check(err)
	if !slices.Contains(catalog.Sources, tables.Source{}) {
		h.Errorf("the catalog's sources are %v", catalog.Sources)
	}
}

type exported struct {
	Tenant string        `parquet:"tenant_id,optional"`
	Start  tables.Micros `parquet:"window_start,optional,timestamp(microsecond)"`
	Total  []byte        `parquet:"total,optional,decimal(18:38)"`
}

func resultsAreExact(h *House) {
	// Means of 0.5, 1.5, -2.5 and 2/3 units of the last place, and one with all 38 digits.
	var rows []tables.Usage
	for i, total := range []string{"1e-18", "3e-18", "-5e-18", "2e-18", widest} {
		row := Usage("b1", fmt.Sprint(i), Noon, "0", int64(2+i/3))
		row.Aggregation = "AVG"
		row.Total = number(total)
		rows = append(rows, row)
	}
	rows = append(rows, Usage("b1", "5", Noon, "1", 1))
	h.Check(h.Backfill(h.Lock(tables.Backfill), 1, rows...))
	h.Expect(
		"SELECT value FROM usage_monthly WHERE period = '2026-03' AND first_day = '2026-03-01' ORDER BY tenant_id",
		"0",
		"0.000000000000000002",
		"-0.000000000000000002",
		"0.000000000000000001",
		"-33333333333333333333.333333333333333333",
		"1",
	)

	reader, err := h.Warehouse.Read(h.Context())
	h.Check(err)
	defer reader.Close()
	measuretest.SQLAgreesWithGo(h.T, reader, 0)

	var got []string
	header := func(names []string) error { got = append(got, names...); return nil }
	row := func(cells []warehouse.Cell) error {
		for _, cell := range cells {
			got = append(got, string(cell.AppendJSON(nil)))
		}
		return nil
	}
	const ofEachKind = `SELECT value, events, total, day, events > 0 AS used, [1, 2] AS list
		FROM usage_final WHERE tenant_id = '5'`
	h.Check(reader.Query(h.Context(), ofEachKind, header, row))
	h.Check(reader.Query(h.Context(), "-- no rows\nSELECT meter FROM usage_final WHERE events < 0", header, row))
	const want = `value events total day used list "1" 1 null "2026-03-12" true [1,2] meter`
	if strings.Join(got, " ") != want {
		h.Errorf("got %s, want %s", got, want)
	}
	h.Refuses(reader.Query(h.Context(), "SELECT no_such_column FROM runs", header, row), "no_such_column")
	if err := reader.Query(h.Context(), "DELETE FROM final_rows WHERE true", header, row); err == nil {
		h.Error("a query deleted rows")
	}

	dir := filepath.Join(h.TempDir(), "export")
	const lastTwo = "SELECT window_start, total, tenant_id FROM usage_final WHERE tenant_id >= '4'"
	h.Check(reader.Export(h.Context(), lastTwo, dir))
	files, err := rowfile.List(dir)
	h.Check(err)
	totals := map[string]string{}
	for _, file := range files {
		h.Check(rowfile.Each(file.Path, func(rows []exported) error {
			for _, row := range rows {
				totals[fmt.Sprint(row.Tenant, " ", row.Start.Time().Hour())] = string(row.Total)
			}
			return nil
		}))
	}
	if diff := cmp.Diff(map[string]string{"4 12": string(number(widest)[:]), "5 12": ""}, totals); diff != "" {
		h.Errorf("the export (-want +got):\n%s", diff)
	}
}
