-- Final numbers: one row for each series and window.
SELECT {{template "series"}}
FROM {{from "final_rows"}} AS r
{{template "claimed" "backfill"}}
