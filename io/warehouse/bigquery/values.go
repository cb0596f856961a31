package bigquery

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	gcp "cloud.google.com/go/bigquery"
	"cloud.google.com/go/civil"
	"github.com/parquet-go/parquet-go"

	"tallyline/io/warehouse"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
)

const secondsPerDay = 24 * 60 * 60

// digitsOf spells a NUMERIC or BIGNUMERIC in full, without trailing zeros.
func digitsOf(number *big.Rat) string {
	return strings.TrimSuffix(strings.TrimRight(number.FloatString(gcp.BigNumericScaleDigits), "0"), ".")
}

func cellOf(value gcp.Value, field *gcp.FieldSchema) warehouse.Cell {
	cell := func(kind warehouse.CellKind, text string) warehouse.Cell {
		return warehouse.Cell{Kind: kind, Text: text}
	}
	switch v := value.(type) {
	case nil:
		return warehouse.Cell{}
	case *big.Rat:
		return cell(warehouse.Decimal, digitsOf(v))
	case time.Time:
		return cell(warehouse.Text, v.UTC().Format(time.RFC3339Nano))
	case civil.DateTime:
		return cellOf(v.In(time.UTC), field)
	case bool:
		return cell(warehouse.JSON, fmt.Sprint(v))
	case int64:
		return cell(warehouse.Number, fmt.Sprint(v))
	case float64:
		if !math.IsInf(v, 0) && !math.IsNaN(v) {
			text, _ := json.Marshal(v) // which is finite
			return cell(warehouse.Number, string(text))
		}
	case []byte:
		return cell(warehouse.Text, fmt.Sprintf("%x", v))
	case []gcp.Value:
		return cell(warehouse.JSON, nestedJSON(v, field))
	}
	return cell(warehouse.Text, fmt.Sprint(value))
}

// nestedJSON spells an array or a struct.
func nestedJSON(values []gcp.Value, field *gcp.FieldSchema) string {
	var text []byte
	element := *field
	element.Repeated = false
	for i, value := range values {
		if i > 0 {
			text = append(text, ',')
		}
		if field.Repeated {
			text = cellOf(value, &element).AppendJSON(text)
		} else {
			text = cellOf(value, field.Schema[i]).AppendJSON(append(wire.AppendQuoted(text, field.Schema[i].Name), ':'))
		}
	}
	if field.Repeated {
		return "[" + string(text) + "]"
	}
	return "{" + string(text) + "}"
}

// columnsOf is the reverse of schemaOf.
func columnsOf(schema gcp.Schema) ([]tables.Column, error) {
	types := map[gcp.FieldType]tables.ColumnType{gcp.NumericFieldType: tables.Decimal}
	for column, field := range fieldTypes {
		types[field] = column
	}
	columns := make([]tables.Column, len(schema))
	for i, field := range schema {
		columns[i] = (tables.Column{Name: field.Name, Type: types[field.Type]})
		if columns[i].Type == "" || field.Repeated {
			return nil, fmt.Errorf("the column %s cannot be exported: no table has its type, %s", field.Name, field.Type)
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
