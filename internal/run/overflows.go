package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/measure"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// A window that overflows is rejected by the pipeline. A day or a month spans runs, so only a query
// of all usage finds those. That runs after a change of numbers, and not for each reader of
// rejects, and only in a warehouse that has had a large row.

// mayOverflow reports whether a run that has ended could have changed which sums overflow.
func mayOverflow(kind string, hasLargeRows bool, earlier []tables.Run) bool {
	if kind != tables.Backfill && kind != tables.Stream {
		return false
	}
	listed := func(run tables.Run) bool { return run.Kind == tables.Overflow }
	return hasLargeRows || slices.ContainsFunc(earlier, listed)
}

// listOverflows publishes the days and months whose sums overflow, in place of the last such list.
func (s Setup) listOverflows(ctx context.Context) error {
	err := s.WithRun(ctx, tables.Overflow, func(r *Run) error {
		reader, err := s.Warehouse.Read(ctx)
		if err != nil {
			return err
		}
		defer reader.Close()
		rejects, err := findOverflows(ctx, reader, s.Config.Calendar(), r.Row.RunID)
		if err != nil {
			return err
		}
		outputs, err := StageRows(r.Writer.Staging(), tables.RejectRows, rejects)
		if err != nil {
			return err
		}
		r.Row.Note = new("list the days and months whose sums overflow")
		return r.Publish(ctx, tables.Published, outputs, &tables.Catalog{})
	})
	if err != nil {
		return fmt.Errorf("the run is done, but listing the sums that overflow failed; run it again: %w", err)
	}
	return nil
}

// overflowQuery takes the spelling of a period, the sum of a series, and the aggregations that sum. It
// leaves out a series with a window that overflows, since that has its reject.
const overflowQuery = `SELECT meter, tenant_id, dimensions, unit, period FROM (
  SELECT meter, tenant_id, dimensions, unit, %s AS period,
    COUNT(value) = COUNT(*) AS has_values, %s AS period_sum
  FROM usage WHERE aggregation IN (%s) GROUP BY 1, 2, 3, 4, 5
) AS sums WHERE has_values AND period_sum IS NULL`

func findOverflows(
	ctx context.Context, reader warehouse.Reader, days calendar.Calendar, runID string,
) ([]tables.Reject, error) {
	var rejects []tables.Reject
	dialect := reader.Dialect()
	summing := dialect.List(measure.Names((*measure.Aggregation).Sums))
	for _, period := range []struct{ name, sqlLayout, goLayout string }{
		{"day", "%Y-%m-%d", time.DateOnly},
		{"month", "%Y-%m", calendar.PeriodLayout},
	} {
		query := fmt.Sprintf(overflowQuery,
			dialect.FormatDate("day", period.sqlLayout), dialect.Sum("COALESCE(total, value)"), summing)
		err := warehouse.Each(ctx, reader, query, func(row []warehouse.Cell) error {
			meter := row[0].Text
			tenant := row[1].Text
			dimensions := row[2].Text
			unit := row[3].Text
			date, err := time.Parse(period.goLayout, row[4].Text)
			if err != nil {
				return err
			}
			firstDay := calendar.DayOf(date)
			rejects = append(rejects, tables.Reject{
				RunID:       runID,
				Key:         fmt.Sprintf("%s %q %q %s", period.name, tenant, unit, dimensions),
				Reason:      tables.OverflowReason,
				Position:    period.name + " " + row[4].Text,
				Raw:         dimensions,
				TenantID:    &tenant,
				Meter:       &meter,
				Day:         &firstDay,
				WindowStart: new(tables.MicrosOf(days.Span(firstDay).From)),
			})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return rejects, nil
}

// StageRows writes some rows, if there are any, to a file that waits to be published.
func StageRows[R any](staging string, table tables.Table[R], rows []R) ([]tally.Output, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	path, err := rowfile.Write(staging, table, rows)
	if err != nil {
		return nil, err
	}
	return []tally.Output{{Table: table.Name, Path: path}}, nil
}
