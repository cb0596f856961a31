package claims

import (
	"fmt"

	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// unreconciledSQL takes each stretch of windows that a backfill and a stream share, and subtracts
// what reconciles have compared of it. Their claims never overlap, so their lengths add up.
//
// A reconcile counts only if it had the current backfill and the stream's rows. Where a day has
// several streams, one that began before a stream ended may have seen another's rows.
const unreconciledSQL = `SELECT DISTINCT o.day FROM (
  SELECT b.meter, b.day, b.run_id AS backfill_id, s.run_id AS stream_id, r.started_at, r.finished_at,
    %s AS shared_from,
    %s AS shared_to,
    MIN(s.run_id) OVER (PARTITION BY b.meter, b.day) = MAX(s.run_id) OVER (PARTITION BY b.meter, b.day) AS alone
  FROM coverage AS b
  JOIN coverage AS s ON s.meter = b.meter AND s.day = b.day
    AND s.covered_from < b.covered_to AND b.covered_from < s.covered_to
  JOIN runs AS r ON r.run_id = s.run_id
  WHERE b.kind = 'backfill' AND s.kind = 'stream' AND b.meter IN (%s)
) AS o
LEFT JOIN (
  SELECT c.meter, c.day, c.backfill_id, r.started_at, %s AS compared_from, %s AS compared_to
  FROM coverage AS c JOIN runs AS r ON r.run_id = c.run_id WHERE c.kind = 'reconcile'
) AS c ON c.meter = o.meter AND c.day = o.day AND c.backfill_id = o.backfill_id
  AND c.started_at >= IF(o.alone, o.started_at, COALESCE(o.finished_at, o.started_at))
  AND c.compared_from < o.shared_to AND o.shared_from < c.compared_to
GROUP BY o.meter, o.day, o.stream_id, o.shared_from, o.shared_to
HAVING SUM(IF(c.meter IS NULL, 0, LEAST(c.compared_to, o.shared_to) - GREATEST(c.compared_from, o.shared_from)))
  < o.shared_to - o.shared_from`

// Unreconciled returns the SQL for each day with windows whose current fast and final numbers no
// reconcile has compared. Like a reconcile, it leaves out the meters that the config lacks.
func Unreconciled(d tables.Dialect, c *config.Config) string {
	seconds := func(timestamp string) string { return d.Steps(timestamp, 0, 1) }
	return fmt.Sprintf(unreconciledSQL,
		seconds("GREATEST(b.covered_from, s.covered_from)"),
		seconds("LEAST(b.covered_to, s.covered_to)"),
		d.List(c.Slugs()),
		seconds("c.covered_from"),
		seconds("c.covered_to"),
	)
}
