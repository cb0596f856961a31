package reconcile

import (
	"context"
	"fmt"
	"time"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// Pending reconciles each day whose current fast and final numbers have not been compared.
// Since a reconcile is what sends alerts, it also takes the days whose findings the webhook lacks.
func Pending(ctx context.Context, s run.Setup, moved ...files.File) (found *Reconciliation, err error) {
	err = s.WithExistingRun(ctx, tables.Reconcile, func(r *run.Run) error {
		days, err := pendingDays(ctx, s.Warehouse, s.Config)
		if err != nil {
			return err
		}
		var spans []calendar.Span
		for _, day := range days {
			spans = append(spans, s.Config.Calendar().Span(day))
		}
		// A day that no stream covered is never pending, so such numbers are measured on all days.
		found, err = reconcile(ctx, r, calendar.Union(spans...), calendar.Always, moved)
		if err != nil {
			return err
		}
		found.Days = run.Spell(days)
		return nil
	})
	return found, err
}

const unsentSQL = `SELECT f.day FROM findings AS f LEFT JOIN alert_log AS a ON a.finding = f.finding
WHERE a.finding IS NULL AND f.meter IN (%s)`

func pendingDays(ctx context.Context, house warehouse.Warehouse, c *config.Config) ([]calendar.Day, error) {
	reader, err := house.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	d := reader.Dialect()
	sql := claims.Unreconciled(d, c)
	if c.Alerts.Webhook != "" {
		sql += "\nUNION DISTINCT " + fmt.Sprintf(unsentSQL, d.List(c.Slugs()))
	}
	var days []calendar.Day
	sql = "SELECT day FROM (" + sql + ") AS pending ORDER BY day"
	err = warehouse.Each(ctx, reader, sql, func(row []warehouse.Cell) error {
		date, err := time.Parse(time.DateOnly, row[0].Text)
		days = append(days, calendar.DayOf(date))
		return err
	})
	return days, err
}
