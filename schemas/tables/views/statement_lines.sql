-- The statements of closed months. A line never changes.
SELECT period, tenant_id, meter, dimensions, unit, kind, for_period, quantity, unit_price, amount, currency, run_id
FROM {{from "statement_rows"}}
