{{/* The rejects that stand because of a run's reading of a file, with that file's digest, path and is_used.
A reading stands until a later run counts the same content whole, or until other content takes its place. */}}
{{define "file rejects" -}}
SELECT r.*, f.digest, f.path, f.is_used
FROM {{from "reject_rows"}} AS r
JOIN (
  SELECT s.run_id, s.source, s.digest, s.path, n.kind, n.state, n.started_at,
    -- Whether the content is still behind final numbers. NULL if it never was.
    u.is_used,
    COUNT(IF(n.kind = 'backfill' AND n.state = 'published', 1, NULL))
      OVER (PARTITION BY s.digest) > 0 AS is_backfilled,
    -- In these windows a replay outdates only a replay, and settle only settle.
    MAX(IF(n.kind = 'settle' OR n.state = 'published' AND s.partial IS NOT TRUE, n.started_at, NULL))
      OVER (PARTITION BY s.digest, n.kind = 'settle' ORDER BY n.kind = 'stream') AS counted_at,
    -- A backfill that records partial does not go by the path: it lists what it mends.
    MAX(IF(n.kind = 'settle' OR n.state = 'published' AND s.partial IS NULL, n.started_at, NULL))
      OVER (PARTITION BY s.source, n.kind = 'settle' ORDER BY n.kind = 'stream') AS name_read_at,
    MAX(IF(n.kind = 'settle' OR n.state = 'published' AND s.partial IS NULL, n.started_at, NULL))
      OVER (PARTITION BY COALESCE(NULLIF(s.path, ''), s.source), n.kind = 'settle' ORDER BY n.kind = 'stream')
      AS path_read_at
  FROM {{from "sources"}} AS s
  JOIN {{from "runs"}} AS n ON n.run_id = s.run_id
  LEFT JOIN (
    SELECT d.digest, COUNT(c.run_id) > 0 AS is_used
    FROM {{from "day_sources"}} AS d
    LEFT JOIN (SELECT DISTINCT run_id, day FROM {{from "coverage"}}) AS c
      ON c.run_id = d.run_id AND c.day = d.day
    WHERE d.run_id LIKE 'backfill%'
    GROUP BY d.digest
  ) AS u ON u.digest = s.digest AND n.state <> 'failed' AND n.kind <> 'settle'
) AS f ON f.run_id = r.run_id AND f.source = r.source
LEFT JOIN (
  SELECT DISTINCT m.digest, m.position
  FROM {{from "mended_rejects"}} AS m JOIN {{from "runs"}} AS n ON n.run_id = m.run_id AND n.state = 'published'
) AS m ON m.digest = f.digest AND m.position = r.position
WHERE m.digest IS NULL
  -- A meter's rejects go with its numbers, which a failed run lacks.
  AND (r.meter IS NULL OR f.state = 'failed')
  -- What a replay or a draft found says less than what a published backfill did.
  AND (f.state = 'failed' OR f.state = 'published' AND f.kind <> 'stream' OR NOT f.is_backfilled)
  AND (f.started_at < f.counted_at) IS NOT TRUE
  AND COALESCE(f.is_used, (f.started_at < f.name_read_at OR f.started_at < f.path_read_at) IS NOT TRUE)
QUALIFY ROW_NUMBER() OVER (PARTITION BY f.digest, r.position, r.raw, r.meter ORDER BY f.started_at DESC, r.source) = 1
{{- end}}
