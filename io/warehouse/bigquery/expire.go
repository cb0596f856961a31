package bigquery

import (
	"context"
	"fmt"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Expire deletes expired rows. A partition's own expiry would go by the day of its events,
// and so drop history as it is loaded.
func (w *writer) Expire(ctx context.Context, today calendar.Day) error {
	for _, table := range tables.Expiring() {
		deletion := fmt.Sprintf("DELETE FROM %s WHERE expires_on <= DATE '%s'", w.relation(table), today)
		if err := w.exec(ctx, "delete expired detail in", deletion); err != nil {
			return err
		}
	}
	return nil
}
