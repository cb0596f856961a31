-- The events that streams left out because they were late, or missed their window. A backfill counts them.
SELECT tenant_id, event_type, occurred_at, arrived_at, missed, day, run_id
FROM {{from "late_rows"}}
QUALIFY ROW_NUMBER() OVER (PARTITION BY day, fingerprint, arrived_at ORDER BY run_id DESC) = 1
