-- The windows that backfills, streams, reconciles and recounts answer for, by meter and day, and which are stale.
SELECT kind, meter, day, covered_from, covered_to, run_id, stale,
  IF(kind IN ('reconcile', 'recount'), NULLIF(basis, ''), NULL) AS backfill_id
FROM {{from "claims"}}
QUALIFY kind = 'stream' AND covered_from < covered_to
    AND ROW_NUMBER() OVER (
      PARTITION BY run_id, meter, day, covered_from ORDER BY revision DESC, covered_to DESC
    ) = 1
  OR kind <> 'stream' AND revision = MAX(revision) OVER (PARTITION BY kind, meter, day)
