-- Each series and window whose fast and final values differed when they were last reconciled.
SELECT r.meter, r.tenant_id, r.window_start, r.dimensions, r.unit, r.fast_value, r.final_value,
  r.cause, r.amounts, r.fast_events, r.final_events, r.day, r.run_id
FROM {{from "divergence_rows"}} AS r
{{template "claimed" "reconcile"}}
