-- Each counted event of the last 7 days, for meters with `detail`: final where a backfill covers the window, else fast.
{{- define "event" -}}
r.meter, r.tenant_id, r.occurred_at, r.dimensions, r.detail, r.value, r.unit,
  r.member, r.latest_at, r.window_start, r.day, r.digest
{{- end}}
SELECT {{template "event"}}, 'final' AS source
FROM {{from "final_detail"}} AS r
{{template "claimed" "backfill"}}
WHERE r.expires_on > CURRENT_DATE
UNION ALL
SELECT {{template "event"}}, 'fast' AS source
FROM {{from "fast_detail"}} AS r
{{template "latest stream"}}
{{template "not final"}} AND r.expires_on > CURRENT_DATE
QUALIFY ROW_NUMBER() OVER (
  PARTITION BY r.meter, r.day, r.window_start, r.tenant_id, r.fingerprint, r.arrived_at ORDER BY r.run_id DESC
) = 1
