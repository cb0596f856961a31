package backfill

import (
	"context"
	"fmt"
	"math"
	"time"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// DiffQuery returns SQL that compares a backfill's numbers with those that it replaced or, unless it
// is published, with the current ones. It gives a row for each window or each day that differs.
func DiffQuery(ctx context.Context, reader warehouse.Reader, id string, byWindow bool) (string, error) {
	before := ""
	err := warehouse.Each(ctx, reader, "SELECT run_id, state, revision FROM runs WHERE kind = 'backfill' AND note IS NULL", func(row []warehouse.Cell) error {
		if row[0].Text == id && row[1].Text == tables.Published {
			before = row[2].Text
		} else if row[0].Text == id {
			before = fmt.Sprint(math.MaxInt64)
		}
		return nil
	})
	if err == nil && before == "" {
		err = errNoBackfill(id)
	}
	const covers = "%[1]s.meter = r.meter AND %[1]s.day = r.day AND %[1]s.covered_from <= r.window_start AND r.window_start < %[1]s.covered_to"
	columns := "day"
	groups := "meter, tenant_id, day, unit"
	sum := reader.Dialect().Sum
	values := sum("IF(additive, value_before, NULL)") + " AS value_before, " + sum("IF(additive, value_after, NULL)") + " AS value_after"
	if byWindow {
		columns = "window_start, dimensions"
		groups = "meter, tenant_id, window_start, dimensions, unit"
		values = "MAX(value_before) AS value_before, MAX(value_after) AS value_after"
	}
	// The id is one that this program made.
	sides := fmt.Sprintf(`WITH mine AS (
  SELECT * FROM (SELECT * FROM draft_claims UNION ALL SELECT * FROM claims) AS every WHERE run_id = '%[1]s'
  QUALIFY revision = MIN(revision) OVER ()
), theirs AS (
  SELECT * FROM claims WHERE kind = 'backfill' AND revision < %[2]s QUALIFY revision = MAX(revision) OVER (PARTITION BY meter, day)
)`, id, before)
	if err == nil {
		err = checkSides(ctx, reader, sides)
	}
	return fmt.Sprintf(`%[1]s, sides AS (
  SELECT r.*, TRUE AS is_after FROM final_rows AS r JOIN mine AS m ON r.run_id = m.run_id AND %[2]s
  UNION ALL
  SELECT r.*, FALSE AS is_after FROM final_rows AS r JOIN theirs AS t ON r.run_id = t.run_id AND %[3]s JOIN mine AS m ON %[2]s
), paired AS (
  SELECT meter, tenant_id, day, window_start, dimensions, unit, MIN(IF(aggregation IN ('COUNT', 'SUM'), 1, 0)) = 1 AS additive,
    MAX(IF(is_after, NULL, value)) AS value_before, MAX(IF(is_after, value, NULL)) AS value_after,
    SUM(IF(is_after, 0, events)) AS events_before, SUM(IF(is_after, events, 0)) AS events_after
  FROM sides GROUP BY meter, tenant_id, day, window_start, dimensions, unit
), totals AS (
  SELECT %[5]s, %[6]s, SUM(events_before) AS events_before, SUM(events_after) AS events_after,
    SUM(IF(value_before IS DISTINCT FROM value_after OR events_before <> events_after, 1, 0)) AS changed_rows
  FROM paired GROUP BY %[5]s
)
SELECT meter, tenant_id, %[4]s, unit, value_before, value_after, events_before, events_after, changed_rows
FROM totals WHERE changed_rows > 0 ORDER BY %[5]s`,
		sides, fmt.Sprintf(covers, "m"), fmt.Sprintf(covers, "t"), columns, groups, values), err
}

// checkSides fails if rows that a diff compares are damaged. It lets the diff do without other runs' rows.
func checkSides(ctx context.Context, reader warehouse.Reader, sides string) error {
	faults, err := warehouse.SkipDamaged(reader, tables.FinalRows.Name)
	if len(faults) == 0 {
		return err
	}
	compared := sides + " SELECT run_id, day FROM mine UNION SELECT run_id, day FROM theirs WHERE day IN (SELECT day FROM mine)"
	return warehouse.Each(ctx, reader, compared, func(row []warehouse.Cell) error {
		date, err := time.Parse(time.DateOnly, row[1].Text)
		for _, fault := range faults {
			if fault.RunID == row[0].Text && fault.MayHold(calendar.DayOf(date)) {
				return fault
			}
		}
		return err
	})
}
