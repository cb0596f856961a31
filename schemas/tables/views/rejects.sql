-- Each record that could not be read and, with a meter, each value. It goes when a later run counts it.
WITH readings AS (
  SELECT s.run_id, s.source, s.digest, n.started_at, n.kind = 'backfill' AND n.state = 'published' AS is_final, n.state = 'failed' AS failed
  FROM {{from "sources"}} AS s JOIN {{from "runs"}} AS n ON n.run_id = s.run_id
), in_use AS (
  -- Whether a file that final numbers were computed from is still behind any.
  SELECT d.digest, COUNT(c.run_id) > 0 AS is_used
  FROM {{from "day_sources"}} AS d
  LEFT JOIN (SELECT DISTINCT run_id, day FROM {{from "coverage"}}) AS c ON c.run_id = d.run_id AND c.day = d.day
  GROUP BY d.digest
), ranked AS (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY digest ORDER BY is_final DESC, started_at DESC, source) AS of_content,
    ROW_NUMBER() OVER (PARTITION BY source ORDER BY started_at DESC) AS of_path,
    ROW_NUMBER() OVER (PARTITION BY source, digest ORDER BY started_at DESC) AS of_both
  FROM readings
), current_readings AS (
  -- The last reading of each file, a published backfill's first. A file that is behind no numbers counts until its path has other content.
  SELECT run_id, source FROM ranked LEFT JOIN in_use USING (digest)
  WHERE of_content = 1 AND COALESCE(is_used, of_path = of_both)
), listed AS (
  SELECT r.* FROM {{from "reject_rows"}} AS r JOIN current_readings AS f ON f.run_id = r.run_id AND f.source = r.source
  WHERE r.meter IS NULL
  UNION ALL
  SELECT r.* FROM {{from "reject_rows"}} AS r
  {{template "claimed" "backfill"}}
  UNION ALL
  -- What a failed run found, until the file is read again.
  SELECT r.* FROM {{from "reject_rows"}} AS r JOIN ranked AS f ON f.run_id = r.run_id AND f.source = r.source
  WHERE f.failed AND f.of_path = 1
  UNION ALL
  -- What a stream from Pub/Sub found, until a backfill has read that part of the archive.
  SELECT r.* FROM {{from "reject_rows"}} AS r JOIN (SELECT DISTINCT run_id FROM {{from "progress"}}) AS p ON p.run_id = r.run_id
  CROSS JOIN (SELECT MAX(archive_through) AS read_through FROM {{from "runs"}} WHERE state = 'published') AS a
  WHERE r.meter IS NULL AND COALESCE(r.arrived_at > a.read_through, TRUE)
  UNION ALL
  SELECT r.* FROM {{from "reject_rows"}} AS r JOIN {{from "runs"}} AS n ON n.run_id = r.run_id AND n.kind = 'stream' AND n.state <> 'failed'
  LEFT JOIN {{from "coverage"}} AS c ON (c.kind = 'backfill' OR c.kind = 'stream' AND c.run_id > r.run_id) AND {{template "covers"}}
  WHERE r.meter IS NOT NULL AND c.meter IS NULL
)
SELECT reason, source, position, raw, run_id, tenant_id, meter, arrived_at, window_start
FROM listed
QUALIFY ROW_NUMBER() OVER (
  PARTITION BY meter, window_start, key, IF(key = '', CONCAT(source, ' ', position, ' ', raw), '') ORDER BY run_id DESC, source, position
) = 1
