-- The alarms that stand: each tenant's meter and day for which its last reconcile raised one.
SELECT DISTINCT r.finding, r.meter, r.tenant_id, r.unit, r.day, r.unexplained_rows, r.fast_events, r.final_events, r.run_id
FROM {{from "finding_rows"}} AS r
JOIN {{from "coverage"}} AS c ON c.kind = 'reconcile' AND c.run_id = r.run_id AND c.meter = r.meter AND c.day = r.day
