package billing

import (
	"context"
	"fmt"

	"tallyline/io/warehouse"
	"tallyline/schemas/instant"
)

// rejectsSQL counts a month's rejects, given its first and last day, its start and its end. A reject
// belongs to its window, else to its arrival, else to the months that the rest of its file is in. A
// file with nothing but such rejects belongs to the months that were published with it.
const rejectsSQL = `SELECT COUNT(*), MIN(CONCAT(source, ', ', position, ': ', reason)) FROM rejects
LEFT JOIN (
  SELECT digest FROM day_sources WHERE day BETWEEN '%[1]s' AND '%[2]s'
  UNION DISTINCT
  SELECT s.digest FROM sources AS s JOIN runs AS n ON n.run_id = s.run_id
  WHERE n.kind = 'backfill' AND n.range_to > '%[3]s' AND n.range_from < '%[4]s'
    AND s.digest NOT IN (SELECT digest FROM day_sources)
) AS feeding USING (digest)
WHERE COALESCE(
  COALESCE(window_start, arrived_at) >= '%[3]s' AND COALESCE(window_start, arrived_at) < '%[4]s',
  feeding.digest IS NOT NULL
)`

// checkRejects refuses a month that has rejects.
func checkRejects(ctx context.Context, q warehouse.Querier, m month) error {
	span := m.span()
	sql := fmt.Sprintf(rejectsSQL, m.firstDay(), m.lastDay(), instant.Format(span.From), instant.Format(span.To))
	return refuseRows(ctx, q, sql, "rejects", Rejects)
}

// refuseRows refuses if a query, which returns a count and an example, counts any row. The rows are
// in the view that has the risk's name.
func refuseRows(ctx context.Context, q warehouse.Querier, sql, what string, risk Risk) error {
	row, err := warehouse.One(ctx, q, sql)
	if err != nil {
		return err
	}
	count, example := row[0], row[1]
	if count == "0" {
		return nil
	}
	return fmt.Errorf("it has %s (%s), such as %s; see the view %s, or pass --accept %[4]s",
		what, count, example, risk)
}
