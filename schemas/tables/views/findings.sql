-- The alarms that stand: each tenant's meter and day for which a reconcile raised one, while divergence has rows behind it.
SELECT r.finding, r.meter, r.tenant_id, r.unit, r.day,
  r.unexplained_rows, r.fast_events, r.final_events, r.run_id
FROM {{from "finding_rows"}} AS r
JOIN (
  SELECT run_id, meter, tenant_id, unit, day, COUNTIF(cause = 'unexplained') AS unexplained
  FROM {{from "divergence"}}
  GROUP BY 1, 2, 3, 4, 5
) AS d
  ON d.run_id = r.run_id AND d.meter = r.meter AND d.tenant_id = r.tenant_id
  AND d.unit = r.unit AND d.day = r.day
WHERE r.unexplained_rows = 0 OR d.unexplained > 0
QUALIFY ROW_NUMBER() OVER (PARTITION BY r.day, r.finding ORDER BY r.run_id DESC) = 1
