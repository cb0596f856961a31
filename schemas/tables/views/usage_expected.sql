-- What a stream should have counted, and why, where that is not the final number.
SELECT r.meter, r.tenant_id, r.window_start, r.dimensions, r.unit, r.value, r.events,
  r.cause, r.amounts, r.day, r.run_id, r.differing_events
FROM {{from "expected_rows"}} AS r
{{template "claimed" "backfill"}}
