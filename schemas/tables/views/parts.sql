{{/* Holds where the claim c covers the window of the row r. */}}
{{define "covers" -}}
c.meter = r.meter AND c.day = r.day AND c.covered_from <= r.window_start AND r.window_start < c.covered_to
{{- end}}

{{/* Keeps the rows r that the current run of a kind wrote. */}}
{{define "claimed" -}}
JOIN {{from "coverage"}} AS c ON c.kind = '{{.}}' AND c.run_id = r.run_id AND {{template "covers"}}
{{- end}}

{{/* Keeps the rows r of windows that no backfill covers. */}}
{{define "not final" -}}
LEFT JOIN {{from "coverage"}} AS c ON c.kind = 'backfill' AND {{template "covers"}}
WHERE c.meter IS NULL
{{- end}}

{{/* Keeps the rows r of the last stream that wrote to their window, and of earlier ones of its lineage. */}}
{{define "latest stream" -}}
JOIN (
  SELECT meter, day, window_start, MAX_BY(lineage, run_id) AS lineage
  FROM {{from "fast_rows"}}
  GROUP BY meter, day, window_start
) AS o ON o.meter = r.meter AND o.day = r.day AND o.window_start = r.window_start AND o.lineage = r.lineage
{{- end}}
