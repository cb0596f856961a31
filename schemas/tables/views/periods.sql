{{/* How rows of usage make the value of a day or a month. The aggregations come from schemas/measure.
A view cannot know which one a meter has, so it merges the rows by each, and then picks. */}}

{{/* What some rows of usage have in common. The aggregation is NULL if it changed among them, or if a
window's sum overflowed. */}}
{{define "common columns" -}}
IF(MIN(aggregation) = MAX(aggregation) AND COUNT(value) = COUNT(*), MIN(aggregation), NULL) AS aggregation,
    SUM(events) AS events, IF(MIN(source) = MAX(source), MIN(source), 'mixed') AS source
{{- end}}

{{/* Further columns: what some rows of usage_members come to. */}}
{{define "member numbers" -}}
{{range aggregations}}{{if .Distinct}},
    {{.Number}} AS {{.NumberColumn}}{{end}}{{end}}
{{- end}}

{{/* The value of a period, from its common columns and each aggregation's number. */}}
{{define "value" -}}
CASE aggregation
  {{- range aggregations}}
    WHEN '{{.Name}}' THEN {{.ResultOf .NumberColumn "events"}}
  {{- end}}
  END
{{- end}}

{{/* Takes the layout of a period. The period is there as a date too, since a filter on its text prunes no
partitions. */}}
{{define "rollup" -}}
{{$name := "day"}}{{$date := "day" -}}
{{if eq . "%Y-%m"}}{{$name = "first_day"}}{{$date = monthOf "day"}}{{end -}}
WITH totals AS (
  SELECT meter, tenant_id, {{$date}} AS {{$name}}, dimensions, unit,
    {{template "common columns"}}
    {{- range aggregations}}{{if not .Distinct}},
    {{.SeriesNumber}} AS {{.NumberColumn}}{{end}}{{end}}
  FROM {{from "usage"}}
  GROUP BY 1, 2, 3, 4, 5
), uniques AS (
  SELECT meter, tenant_id, {{$date}} AS {{$name}}, dimensions, unit{{template "member numbers"}}
  FROM {{from "usage_members"}}
  GROUP BY 1, 2, 3, 4, 5
)
SELECT meter, tenant_id, {{formatDate $name .}} AS period, dimensions, unit,
  {{template "value"}} AS value,
  events, source, {{$name}}
FROM totals LEFT JOIN uniques USING (meter, tenant_id, {{$name}}, dimensions, unit)
{{- end}}
