-- Each record that could not be read and, with a meter, each value. It goes when a later run counts it.
{{define "reject" -}}
r.run_id, r.key, r.reason, r.source, r.position, r.raw, r.tenant_id, r.meter, r.window_start, r.arrived_at,
    r.document_kind, r.document_id, r.document_version
{{- end -}}
WITH settled AS (
  -- Settle's readings of files: whether each is the last of its content, and which run first took that in.
  SELECT s.run_id, s.source, n.state = 'published' AND ROW_NUMBER() OVER (
      PARTITION BY s.digest ORDER BY n.state = 'published' DESC, n.started_at DESC, s.source
    ) = 1 AS is_last,
    MIN(IF(n.state = 'published', s.run_id, NULL)) OVER (PARTITION BY s.digest) AS first_run
  FROM {{from "sources"}} AS s JOIN {{from "runs"}} AS n ON n.run_id = s.run_id AND n.kind = 'settle'
), documents AS (
  SELECT run_id, kind, id, version FROM ({{template "committed" "document_rows"}}) AS v
), of_documents AS (
  -- Each path's last rejects of a document, whatever the path holds now.
  SELECT r.* FROM {{from "reject_rows"}} AS r JOIN settled AS f ON f.run_id = r.run_id AND f.source = r.source
  WHERE f.is_last AND r.document_id IS NOT NULL
  QUALIFY RANK() OVER (PARTITION BY r.source, r.document_kind, r.document_id ORDER BY r.run_id DESC) = 1
), listed AS (
  -- They outlast their file, unless the row would be stale once mended: that leaves no later trace.
  SELECT {{template "reject"}}
  FROM of_documents AS r
  LEFT JOIN documents AS d ON d.id = r.document_id AND d.kind = COALESCE(r.document_kind, d.kind)
    AND COALESCE(d.version >= r.document_version, d.run_id = r.run_id)
  WHERE d.id IS NULL
  UNION ALL
  SELECT {{template "reject"}} FROM ({{template "file rejects"}}) AS r
  UNION ALL
  -- The values that the current final numbers lack.
  SELECT {{template "reject"}}
  FROM {{from "reject_rows"}} AS r
  {{template "claimed" "backfill"}}
  UNION ALL
  -- What a stream from Pub/Sub found, until a backfill has read that part of the archive.
  SELECT {{template "reject"}}
  FROM {{from "reject_rows"}} AS r JOIN (SELECT DISTINCT run_id FROM {{from "progress"}}) AS p ON p.run_id = r.run_id
  CROSS JOIN (SELECT MAX(archive_through) AS read_through FROM {{from "runs"}} WHERE state = 'published') AS a
  WHERE r.meter IS NULL AND COALESCE(r.arrived_at > a.read_through, TRUE)
  UNION ALL
  -- The values that the current fast numbers lack, where there are no final ones.
  SELECT {{template "reject"}}
  FROM {{from "reject_rows"}} AS r
  JOIN {{from "runs"}} AS n ON n.run_id = r.run_id AND n.kind = 'stream' AND n.state <> 'failed'
  LEFT JOIN {{from "coverage"}} AS c
    ON (c.kind = 'backfill' OR c.kind = 'stream' AND c.run_id > r.run_id) AND {{template "covers"}}
  WHERE r.meter IS NOT NULL AND c.meter IS NULL
  UNION ALL
  -- The days and months whose sums overflow, as last listed.
  SELECT {{template "reject"}}
  FROM {{from "reject_rows"}} AS r
  JOIN (SELECT MAX(run_id) AS run_id FROM {{from "runs"}} WHERE kind = 'overflow') AS n ON n.run_id = r.run_id
)
-- A document that was taken in later mends its row, even if the bad file is read again.
SELECT reason, r.source, position, raw, r.run_id, tenant_id, meter, arrived_at, window_start, s.digest
FROM listed AS r
LEFT JOIN {{from "sources"}} AS s ON s.run_id = r.run_id AND s.source = r.source
LEFT JOIN settled AS f ON f.run_id = r.run_id AND f.source = r.source
LEFT JOIN documents AS d ON d.id = r.document_id AND d.kind = COALESCE(r.document_kind, d.kind)
  AND d.run_id > COALESCE(f.first_run, r.run_id) AND COALESCE(d.version >= r.document_version, TRUE)
WHERE d.id IS NULL
QUALIFY ROW_NUMBER() OVER (
  PARTITION BY meter, window_start, key, IF(key = '', CONCAT(r.source, ' ', position, ' ', raw), '')
  ORDER BY r.run_id DESC, r.source, position
) = 1
