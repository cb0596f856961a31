package warehouse

import "context"

// Each visits the rows of a query.
func Each(ctx context.Context, r Querier, sql string, visit func([]Cell) error) error {
	return r.Query(ctx, sql, func([]string) error { return nil }, visit)
}

// One returns the text of each cell in the only row of a query.
func One(ctx context.Context, r Querier, sql string) (texts []string, err error) {
	err = Each(ctx, r, sql, func(row []Cell) error {
		for _, cell := range row {
			texts = append(texts, cell.Text)
		}
		return nil
	})
	return texts, err
}
