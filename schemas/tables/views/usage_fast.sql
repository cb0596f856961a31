-- Fast numbers: one row for each series and window.
SELECT {{template "series"}}
FROM {{from "fast_rows"}} AS r
{{template "latest stream"}}
WHERE r.events > 0
QUALIFY ROW_NUMBER() OVER (
  PARTITION BY r.meter, r.day, r.window_start, r.tenant_id, r.dimensions, r.unit ORDER BY r.events DESC
) = 1
