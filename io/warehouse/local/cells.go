//go:build cgo

package local

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/google/uuid"

	"tallyline/io/warehouse"
	"tallyline/schemas/decimal"
)

type cellScanner struct {
	cell     *warehouse.Cell
	typeName string
}

func (s *cellScanner) Scan(value any) error {
	*s.cell = cellOf(value, s.typeName)
	return nil
}

func cellOf(value any, typeName string) warehouse.Cell {
	cell := func(kind warehouse.CellKind, text string) warehouse.Cell {
		return warehouse.Cell{Kind: kind, Text: text}
	}
	switch v := value.(type) {
	case nil:
		return warehouse.Cell{}
	case string:
		return cell(warehouse.Text, v)
	case duckdb.Decimal:
		return cell(warehouse.Decimal, decimal.Format(v.Value, int(v.Scale)))
	case time.Time:
		layout := time.RFC3339Nano
		if strings.HasPrefix(typeName, "DATE") {
			layout = time.DateOnly
		} else if typeName == "TIME" {
			layout = time.TimeOnly + ".999999"
		}
		return cell(warehouse.Text, v.UTC().Format(layout))
	case bool:
		return cell(warehouse.JSON, fmt.Sprint(v))
	case float32:
		return cellOf(float64(v), typeName)
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return cell(warehouse.Text, fmt.Sprint(v))
		}
		text, _ := json.Marshal(v) // which is finite
		return cell(warehouse.Number, string(text))
	case int8, int16, int32, int64, uint8, uint16, uint32, uint64, *big.Int:
		return cell(warehouse.Number, fmt.Sprint(v))
	case []byte:
		if id, err := uuid.FromBytes(v); err == nil && typeName == "UUID" {
			return cell(warehouse.Text, id.String())
		}
		return cell(warehouse.Text, fmt.Sprintf("%x", v))
	case duckdb.Interval:
		return cell(warehouse.Text, fmt.Sprintf("%d months %d days %s", v.Months, v.Days, time.Duration(v.Micros)*time.Microsecond))
	case []any:
		text := []byte{'['}
		for _, element := range v {
			text = append(cellOf(element, typeName).AppendJSON(text), ',')
		}
		return cell(warehouse.JSON, strings.TrimSuffix(string(text), ",")+"]")
	case map[string]any:
		text := []byte{'{'}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			text = append(cellOf(v[key], "").AppendJSON(append(cellOf(key, "").AppendJSON(text), ':')), ',')
		}
		return cell(warehouse.JSON, strings.TrimSuffix(string(text), ",")+"}")
	}
	return cell(warehouse.Text, fmt.Sprint(value))
}
