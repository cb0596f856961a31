-- The distinct values behind each row of `usage` that counts such values, to count them over any range.
SELECT r.meter, r.tenant_id, r.window_start, r.dimensions, r.unit, r.member, r.day
FROM {{from "final_members"}} AS r
{{template "claimed" "backfill"}}
UNION ALL
SELECT DISTINCT r.meter, r.tenant_id, r.window_start, r.dimensions, r.unit, r.member, r.day
FROM {{from "fast_members"}} AS r
{{template "latest stream"}}
{{template "not final"}}
