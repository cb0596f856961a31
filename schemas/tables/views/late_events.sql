-- The events that count in final numbers but not in fast ones.
SELECT tenant_id, event_type, occurred_at, arrived_at, missed, day, run_id
FROM {{from "late_rows"}}
QUALIFY ROW_NUMBER() OVER (PARTITION BY day, fingerprint, arrived_at ORDER BY run_id DESC) = 1
