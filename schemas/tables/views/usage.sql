-- Final numbers where a backfill covers the window, else fast ones.
SELECT r.*, 'final' AS source FROM {{from "usage_final"}} AS r
UNION ALL
SELECT r.*, 'fast' AS source FROM {{from "usage_fast"}} AS r
{{template "not final"}}
