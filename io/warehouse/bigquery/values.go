package bigquery

import (
	"fmt"
	"math/big"
	"strings"
	"time"

	gcp "cloud.google.com/go/bigquery"
	"cloud.google.com/go/civil"
	"github.com/parquet-go/parquet-go"

	"tallyline/io/warehouse"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
)

const secondsPerDay = 24 * 60 * 60

// digitsOf spells a NUMERIC or BIGNUMERIC in full, without trailing zeros.
func digitsOf(number *big.Rat) string {
	return strings.TrimSuffix(strings.TrimRight(number.FloatString(gcp.BigNumericScaleDigits), "0"), ".")
}

// cellOf converts a value of BigQuery's client.
func cellOf(value gcp.Value, field *gcp.FieldSchema) warehouse.Cell {
	switch v := value.(type) {
	case *big.Rat:
		return warehouse.Cell{Kind: warehouse.Decimal, Text: digitsOf(v)}
	case time.Time:
		return warehouse.TextCell(v.UTC().Format(time.RFC3339Nano))
	case civil.DateTime:
		return cellOf(v.In(time.UTC), field)
	case int64:
		return warehouse.IntegerCell(v)
	case []gcp.Value:
		return nestedCell(v, field)
	}
	return warehouse.ScalarCell(value)
}

// nestedCell converts an array or a struct.
func nestedCell(values []gcp.Value, field *gcp.FieldSchema) warehouse.Cell {
	cells := make([]warehouse.Cell, len(values))
	if !field.Repeated {
		for i, value := range values {
			cells[i] = cellOf(value, field.Schema[i])
		}
		return warehouse.StructCell(namesOf(field.Schema), cells)
	}
	element := *field
	element.Repeated = false
	for i, value := range values {
		cells[i] = cellOf(value, &element)
	}
	return warehouse.ListCell(cells)
}

func namesOf(schema gcp.Schema) []string {
	names := make([]string, len(schema))
	for i, field := range schema {
		names[i] = field.Name
	}
	return names
}

// columnsOf is the reverse of schemaOf.
func columnsOf(schema gcp.Schema) ([]tables.Column, error) {
	types := map[gcp.FieldType]tables.ColumnType{gcp.NumericFieldType: tables.Decimal}
	for column, field := range fieldTypes {
		types[field] = column
	}
	columns := make([]tables.Column, len(schema))
	for i, field := range schema {
		columns[i] = tables.Column{Name: field.Name, Type: types[field.Type]}
		if columns[i].Type == "" || field.Repeated {
			return nil, fmt.Errorf("the column %s cannot be exported: no table has its type, %s",
				field.Name, field.Type)
		}
	}
	return columns, nil
}

func parquetValue(value gcp.Value) (parquet.Value, error) {
	switch v := value.(type) {
	case *big.Rat:
		digits := digitsOf(v)
		number, err := decimal.Parse([]byte(digits))
		if err != nil || number.String() != digits {
			return parquet.Value{}, fmt.Errorf("%s has more than 20 + 18 digits", digits)
		}
		return parquet.FixedLenByteArrayValue(number.AppendBytes(nil)), nil
	case time.Time:
		return parquet.Int64Value(v.UnixMicro()), nil
	case civil.Date:
		return parquet.Int32Value(int32(v.In(time.UTC).Unix() / secondsPerDay)), nil
	}
	return parquet.ValueOf(value), nil // NULL, text, an integer or a boolean
}
