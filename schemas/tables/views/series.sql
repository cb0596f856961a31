{{/* The columns of a row r of usage. */}}
{{define "series" -}}
r.meter, r.tenant_id, r.window_start, {{windowEnd "r.window_start"}} AS window_end,
  r.dimensions, r.unit, r.value, r.events, r.day, r.aggregation, r.definition, r.total, r.latest_at, r.run_id
{{- end}}
