//go:build cgo

package local

import (
	"fmt"
	"maps"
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

// cellOf converts a value of DuckDB's driver, given the name of its column's type.
func cellOf(value any, typeName string) warehouse.Cell {
	switch v := value.(type) {
	case string:
		return warehouse.TextCell(v)
	case duckdb.Decimal:
		return warehouse.Cell{Kind: warehouse.Decimal, Text: decimal.Format(v.Value, int(v.Scale))}
	case time.Time:
		return warehouse.TextCell(v.UTC().Format(layoutOf(typeName)))
	case float32:
		return warehouse.ScalarCell(float64(v))
	case int8, int16, int32, int64, uint8, uint16, uint32, uint64, *big.Int:
		return warehouse.Cell{Kind: warehouse.Number, Text: fmt.Sprint(v)}
	case []byte:
		if id, err := uuid.FromBytes(v); err == nil && typeName == "UUID" {
			return warehouse.TextCell(id.String())
		}
	case duckdb.Interval:
		rest := time.Duration(v.Micros) * time.Microsecond
		return warehouse.TextCell(fmt.Sprintf("%d months %d days %s", v.Months, v.Days, rest))
	case []any:
		elements := make([]warehouse.Cell, len(v))
		for i, element := range v {
			elements[i] = cellOf(element, typeName)
		}
		return warehouse.ListCell(elements)
	case map[string]any:
		names := slices.Sorted(maps.Keys(v))
		fields := make([]warehouse.Cell, len(names))
		for i, name := range names {
			fields[i] = cellOf(v[name], "")
		}
		return warehouse.StructCell(names, fields)
	}
	return warehouse.ScalarCell(value)
}

func layoutOf(typeName string) string {
	switch {
	case strings.HasPrefix(typeName, "DATE"):
		return time.DateOnly
	case typeName == "TIME":
		return time.TimeOnly + ".999999"
	}
	return time.RFC3339Nano
}
