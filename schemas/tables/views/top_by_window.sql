-- The top list of each window, for meters with `top`: final where a backfill covers the window, else fast.
SELECT r.meter, r.window_start, r.rank, r.key, r.value, r.unit, r.ranked_by, r.size, r.events, r.day,
  'final' AS source
FROM {{from "final_top"}} AS r
{{template "claimed" "backfill"}}
UNION ALL
SELECT r.meter, r.window_start, r.rank, r.key, r.value, r.unit, r.ranked_by, r.size, r.events, r.day,
  'fast' AS source
FROM {{from "fast_top"}} AS r
{{template "latest stream"}}
{{template "not final"}}
QUALIFY ROW_NUMBER() OVER (
  PARTITION BY r.meter, r.day, r.window_start, r.unit, r.ranked_by, r.size, r.rank ORDER BY r.events DESC, r.run_id DESC
) = 1
  AND r.ranked_by = FIRST_VALUE(r.ranked_by) OVER (
    PARTITION BY r.meter, r.day, r.window_start ORDER BY r.run_id DESC
  )
  AND r.size = FIRST_VALUE(r.size) OVER (PARTITION BY r.meter, r.day, r.window_start ORDER BY r.run_id DESC)
