package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tallyline/schemas/tables"
)

const (
	seriesKey = "meter, tenant_id, unit, day, window_start, dimensions"
	reasons   = "CONCAT(cause, ' ', amounts), COALESCE(differing_events, 0)"

	// Nearly all series agree, and nothing else is known about them. The warehouse gives those of an
	// account and window that have one value as one row, without dimensions.
	pairsSQL = `SELECT IF(dimensions = '', %[4]d, s.side) AS side, %[1]s,
  IF(s.side = %[5]d, fast_value, final_value) AS value,
  IF(s.side = %[5]d, fast_events, final_events) AS events, '' AS reasons, n
FROM (
  SELECT meter, tenant_id, unit, day, window_start,
    IF(a.value = b.value AND a.events = b.events AND x.cause IS NULL%[3]s, '', dimensions) AS dimensions,
    a.value AS fast_value, a.events AS fast_events, b.value AS final_value, b.events AS final_events, COUNT(*) AS n
  FROM (SELECT %[1]s, value, events FROM usage_fast WHERE %[2]s) AS a
  FULL JOIN (SELECT %[1]s, value, events FROM usage_final WHERE %[2]s) AS b USING (%[1]s)
  LEFT JOIN (SELECT %[1]s, cause FROM usage_expected WHERE %[2]s) AS x USING (%[1]s)
  GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
) AS pairs
CROSS JOIN (SELECT %[5]d AS side UNION ALL SELECT %[6]d) AS s
WHERE IF(s.side = %[5]d, fast_events > 0, final_events > 0 AND dimensions <> '')`

	sideSQL = "SELECT %d, %s, value, events, %s FROM %s WHERE %s"
)

// Query returns the SQL for the rows that Read takes, of the windows that meet a condition.
func (p *Params) Query(d tables.Dialect, condition string) string {
	// A redefined meter needs each of its series, to hold it against the recount.
	var unchanged string
	for _, slug := range slices.Sorted(maps.Keys(p.Meters)) {
		if len(p.Meters[slug].Redefined) > 0 {
			unchanged += " AND meter <> " + d.Quote(slug)
		}
	}
	parts := []string{fmt.Sprintf(pairsSQL, seriesKey, condition, unchanged, bothSides, fastSide, finalSide)}
	add := func(side int, reasons, from string) {
		parts = append(parts, fmt.Sprintf(sideSQL, side, seriesKey, reasons, from, condition))
	}
	add(expectedSide, reasons, "usage_expected")
	if len(unchanged) > 0 {
		add(recountSide, "'', 0", tables.Claimed(d, tables.FinalRows.Name, tables.Recount))
		add(recountExpectedSide, reasons, tables.Claimed(d, tables.ExpectedRows.Name, tables.Recount))
	}
	return strings.Join(parts, "\nUNION ALL ")
}
