package bigquery

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"tallyline/io/notice"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
)

var parquetNodes = map[tables.ColumnType]parquet.Node{
	tables.Text:      parquet.String(),
	tables.Integer:   parquet.Int(64),
	tables.Boolean:   parquet.Leaf(parquet.BooleanType),
	tables.Decimal:   parquet.Decimal(decimal.Scale, decimal.Precision, parquet.FixedLenByteArrayType(decimal.Size)),
	tables.Date:      parquet.Date(),
	tables.Timestamp: parquet.Timestamp(parquet.Microsecond),
}

// eachRow visits a file's rows, with their values in the order of the table's columns. A column that
// the file lacks is NULL. The values are valid until the next visit.
func eachRow(path string, table tables.Description, visit func([]parquet.Value) error) error {
	file, err := rowfile.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var places []int
	for _, field := range file.Schema().Fields() {
		place := columnIndex(table, field.Name())
		if place < 0 || !field.Leaf() || !holds(field.Type(), table.Columns[place].Type) {
			return notice.Permanent(fmt.Errorf("%s has a column %s of a type or name that %s does not have",
				path, field.Name(), table.Name))
		}
		places = append(places, place)
	}
	values := make([]parquet.Value, len(table.Columns))
	return file.EachRow(func(rows []parquet.Row) error {
		for _, row := range rows {
			for _, value := range row {
				values[places[value.Column()]] = value
			}
			if err := visit(values); err != nil {
				return err
			}
		}
		return nil
	})
}

// holds reports whether values of a Parquet type can be copied into a column as they are.
func holds(has parquet.Type, column tables.ColumnType) bool {
	wanted := parquetNodes[column].Type()
	if column == tables.Decimal || column == tables.Timestamp { // whose scale and unit matter
		return has.Kind() == wanted.Kind() && has.Length() == wanted.Length() && has.String() == wanted.String()
	}
	return has.Kind() == wanted.Kind()
}

// inFileOrder sorts columns as a rowWriter does.
func inFileOrder(columns []tables.Column) []tables.Column {
	byName := func(a, b tables.Column) int { return cmp.Compare(a.Name, b.Name) }
	return slices.SortedFunc(slices.Values(columns), byName)
}

// rowWriter writes a Parquet file whose columns are known only at run time. All may be NULL.
type rowWriter struct {
	writer *parquet.Writer //nolint:staticcheck // its successor is for rows of a Go type
	places []int           // of each column in the file
	row    [1]parquet.Row
}

func newRowWriter(out io.Writer, columns []tables.Column) *rowWriter {
	group := parquet.Group{}
	sorted := inFileOrder(columns)
	w := new(rowWriter)
	for _, column := range columns {
		group[column.Name] = parquet.Optional(parquetNodes[column.Type])
		w.places = append(w.places, slices.Index(sorted, column))
	}
	w.row[0] = make(parquet.Row, len(columns))
	// Plain values in version 1 pages are what every reader of Parquet understands.
	w.writer = parquet.NewWriter(out, parquet.NewSchema("row", group),
		parquet.Compression(&parquet.Snappy),
		parquet.DataPageVersion(1),
		parquet.DefaultEncoding(&parquet.Plain),
		parquet.DataPageStatistics(false),
		parquet.MaxRowsPerRowGroup(1<<18))
	return w
}

func (w *rowWriter) write(values []parquet.Value) error {
	for i, value := range values {
		defined := 1
		if value.IsNull() {
			defined = 0
		}
		w.row[0][w.places[i]] = value.Level(0, defined, w.places[i])
	}
	_, err := w.writer.WriteRows(w.row[:])
	return err
}

func (w *rowWriter) close() error { return w.writer.Close() }
