package model

import (
	"context"
	"strconv"

	"tallyline/io/warehouse"
)

// Rows returns the text of each cell of a query's result.
func Rows(ctx context.Context, house warehouse.Warehouse, sql string) (rows [][]string, err error) {
	reader, err := house.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	err = warehouse.Each(ctx, reader, sql, func(cells []warehouse.Cell) error {
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = cell.Text
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// Numbers reads a view of usage, whose column when names its windows or periods. A repeated row
// shows in the value.
func Numbers(ctx context.Context, house warehouse.Warehouse, view, when string) (map[Key]Number, error) {
	rows, err := Rows(ctx, house, "SELECT meter, tenant_id, "+when+", dimensions, unit, value, events FROM "+view)
	numbers := map[Key]Number{}
	for _, row := range rows {
		key := Key{Meter: row[0], Tenant: row[1], When: row[2], Dimensions: row[3], Unit: row[4]}
		events, _ := strconv.ParseInt(row[6], 10, 64) // a fault shows as a wrong number
		if earlier, repeated := numbers[key]; repeated {
			row[5] += " and " + earlier.Value
		}
		numbers[key] = Number{Value: row[5], Events: events}
	}
	return numbers, err
}
