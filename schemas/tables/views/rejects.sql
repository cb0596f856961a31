-- Each record that could not be read and, with a meter, each value. It goes when a later run counts it.
WITH readings AS (
  SELECT s.run_id, s.source, s.digest, n.started_at, n.kind = 'backfill' AND n.state = 'published' AS is_final, n.state = 'failed' AS failed,
    n.kind = 'settle' AND n.state = 'published' AS is_settled
  FROM {{from "sources"}} AS s JOIN {{from "runs"}} AS n ON n.run_id = s.run_id
), in_use AS (
  -- Whether a file that final numbers were computed from is still behind any.
  SELECT d.digest, COUNT(c.run_id) > 0 AS is_used
  FROM {{from "day_sources"}} AS d
  LEFT JOIN (SELECT DISTINCT run_id, day FROM {{from "coverage"}}) AS c ON c.run_id = d.run_id AND c.day = d.day
  WHERE d.run_id LIKE 'backfill%'
  GROUP BY d.digest
), ranked AS (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY digest ORDER BY is_final DESC, started_at DESC, source) AS of_content,
    ROW_NUMBER() OVER (PARTITION BY digest ORDER BY is_settled DESC, started_at DESC, source) AS of_settled,
    MIN(IF(is_settled, run_id, NULL)) OVER (PARTITION BY digest) AS first_settled,
    ROW_NUMBER() OVER (PARTITION BY source ORDER BY started_at DESC) AS of_path,
    ROW_NUMBER() OVER (PARTITION BY source, digest ORDER BY started_at DESC) AS of_both
  FROM readings
), current_readings AS (
  -- The last reading of each file, a published backfill's first. A file that is behind no numbers counts until its path has other content.
  SELECT run_id, source FROM ranked LEFT JOIN in_use USING (digest)
  WHERE of_content = 1 AND COALESCE(is_used, of_path = of_both)
), documents AS (
  SELECT run_id, kind, id, version FROM ({{template "committed" "document_rows"}}) AS v
), of_documents AS (
  -- Each path's last rejects of a document, whatever the path holds now.
  SELECT r.* FROM {{from "reject_rows"}} AS r JOIN ranked AS f ON f.run_id = r.run_id AND f.source = r.source
  WHERE f.is_settled AND f.of_settled = 1 AND r.document_id IS NOT NULL
  QUALIFY RANK() OVER (PARTITION BY r.source, r.document_kind, r.document_id ORDER BY r.run_id DESC) = 1
), listed AS (
  -- They outlast their file, unless the row would be stale once mended: that leaves no later trace.
  SELECT r.* FROM of_documents AS r
  LEFT JOIN documents AS d ON d.id = r.document_id AND d.kind = COALESCE(r.document_kind, d.kind)
    AND COALESCE(d.version >= r.document_version, d.run_id = r.run_id)
  WHERE d.id IS NULL
  UNION ALL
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
-- A document that was taken in later mends its row, even if the bad file is read again.
SELECT reason, r.source, position, raw, r.run_id, tenant_id, meter, arrived_at, window_start
FROM listed AS r LEFT JOIN ranked AS f ON r.document_id IS NOT NULL AND f.run_id = r.run_id AND f.source = r.source
LEFT JOIN documents AS d ON d.id = r.document_id AND d.kind = COALESCE(r.document_kind, d.kind)
  AND d.run_id > COALESCE(f.first_settled, r.run_id) AND COALESCE(d.version >= r.document_version, TRUE)
WHERE d.id IS NULL
QUALIFY ROW_NUMBER() OVER (
  PARTITION BY meter, window_start, key, IF(key = '', CONCAT(r.source, ' ', position, ' ', raw), '') ORDER BY r.run_id DESC, r.source, position
) = 1
