-- The windows that backfills, streams and reconciles answer for, by meter and day, and which are stale.
SELECT kind, meter, day, covered_from, covered_to, run_id, stale
FROM {{from "claims"}}
QUALIFY kind = 'stream' OR revision = MAX(revision) OVER (PARTITION BY kind, meter, day)
