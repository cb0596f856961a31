{{/* Takes a table of settlement. A change stream adds its files one by one, perhaps twice, and
then its progress. */}}
{{define "committed" -}}
SELECT * FROM {{from .}} WHERE segment = 0
UNION ALL
SELECT DISTINCT r.* FROM {{from .}} AS r
JOIN (SELECT run_id, MAX(segment) AS reached FROM {{from "progress"}} GROUP BY run_id) AS p
  ON p.run_id = r.run_id
WHERE r.segment > 0 AND r.segment <= p.reached
{{- end}}
