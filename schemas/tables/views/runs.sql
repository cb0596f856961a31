-- Each run, with its range, its state and the counts of its summary.
SELECT * FROM {{from "run_log"}}
QUALIFY ROW_NUMBER() OVER (PARTITION BY run_id ORDER BY finished_at DESC NULLS LAST) = 1
