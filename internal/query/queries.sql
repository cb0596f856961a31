{{/* Each takes a statement. The only text of users in it is quoted literals. */}}

{{define "totals" -}}
{{$how := .Aggregation -}}
{{$place := "bucket"}}{{range $i, $_ := .Keys}}{{$place = printf "%s, k%d" $place $i}}{{end -}}
{{$place = print $place ", unit" -}}
WITH chosen AS (
  {{if .Detail -}}
  SELECT {{template "place" .}}, r.value, r.value AS total, 1 AS events, r.latest_at, r.member,
    IF({{.HasDetail}}, 0, 1) AS foreign_rows, r.source
  FROM {{from "event_detail"}} AS r WHERE {{.Within}} AND {{.Chosen}}
  {{- else -}}
  SELECT {{template "place" .}}, r.value, r.total, r.events, r.latest_at, CAST(NULL AS STRING) AS member,
    IF(r.aggregation = '{{$how.Name}}' AND r.value IS NOT NULL, 0, 1) AS foreign_rows,
    {{template "source" .}} AS source
  FROM {{from .View}} AS r WHERE {{.Within}} AND {{.Chosen}}
  {{- if $how.Distinct}}
  UNION ALL
  SELECT {{template "place" .}}, NULL, NULL, 0, 0, r.member, 0, NULL
  FROM ({{template "members" .}}) AS r WHERE {{.Within}} AND {{.Chosen}}
  {{- end}}
  {{- end}}
), totals AS (
  SELECT {{$place}}, MAX(outdated) AS outdated, MAX(foreign_rows) AS foreign_rows,
    CAST(SUM(events) AS INT64) AS events, {{$how.Number}} AS amount, {{$how.Time}} AS latest_at,
    MIN(source) AS first_source, MAX(source) AS last_source
  {{- if $how.Timed}}
  FROM (SELECT *, {{$how.Time}} OVER (PARTITION BY {{$place}}) AS {{$how.TimeColumn}} FROM chosen) AS c
  {{- else}}
  FROM chosen AS c
  {{- end}}
  GROUP BY {{$place}}
  HAVING SUM(c.events) > 0
)
SELECT IF(foreign_rows = 0, amount, NULL) AS amount, events, latest_at, first_source, last_source,
  MIN(first_source) OVER () AS first_of_all, MAX(last_source) OVER () AS last_of_all,
  MAX(outdated) OVER () AS any_outdated, {{$place}}
FROM totals AS t
{{if .Top -}}
QUALIFY ROW_NUMBER() OVER (
  PARTITION BY unit
  ORDER BY IF(foreign_rows = 0, {{$how.ResultOf "t.amount" "events"}}, NULL) DESC NULLS FIRST, k0 NULLS LAST
) <= {{.Top}}
{{end -}}
{{if .MaxRows}}LIMIT {{.MaxRows}}{{end}}
{{- end}}

{{define "place" -}}
{{.Bucket}} AS bucket, {{range $i, $key := .Keys}}{{$key}} AS k{{$i}}, {{end}}r.unit,
    IF({{.Outdated}}, 1, 0) AS outdated
{{- end}}

{{define "source"}}{{if .Only}}'{{.Only}}'{{else}}r.source{{end}}{{end}}

{{define "members" -}}
{{if eq .Only "fast"}}SELECT r.* FROM {{from "fast_members"}} AS r {{template "latest stream"}}
{{- else if eq .Only "final"}}SELECT r.* FROM {{from "final_members"}} AS r {{template "claimed" "backfill"}}
{{- else}}SELECT * FROM {{from "usage_members"}}{{end}}
{{- end}}

{{/* The last window whose detail lacks events, or is of another definition. A running
stream writes a window's rows and its detail moments apart. */}}
{{define "detail gap" -}}
SELECT MAX(u.window_start) AS window_start
FROM (
  SELECT r.window_start, SUM(r.events) AS events, MAX(r.source) AS source
  FROM {{from "usage"}} AS r WHERE {{.Within}} GROUP BY r.window_start
) AS u
LEFT JOIN (
  SELECT r.window_start, COUNT(*) AS events, MAX(IF({{.HasDetail}}, 0, 1)) AS foreign_rows
  FROM {{from "event_detail"}} AS r WHERE {{.Within}} GROUP BY r.window_start
) AS d ON d.window_start = u.window_start
WHERE CASE
  WHEN d.foreign_rows = 1 THEN TRUE
  WHEN u.source = 'final' OR u.window_start < '{{.Closed}}' THEN COALESCE(d.events, 0) < u.events
  ELSE d.events IS NULL AND u.window_start < '{{.Begun}}'
END
{{- end}}

{{/* It ignores filters, since another definition may give a dimension other values. */}}
{{define "redefined" -}}
SELECT r.definition FROM {{from .View}} AS r WHERE {{.Windows}} AND r.definition <> {{.Definition}} LIMIT 1
{{- end}}

{{define "coverage" -}}
SELECT r.kind, r.covered_from, r.covered_to FROM {{from "coverage"}} AS r WHERE {{.Days}}
{{- end}}
