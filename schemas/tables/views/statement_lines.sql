-- The statements of closed months. A line never changes. Its amount is quantity × unit_price ÷ per, rounded.
SELECT period, tenant_id, meter, dimensions, unit, kind, for_period, quantity, unit_price,
  COALESCE(per, {{decimal "1"}}) AS per, amount, currency, run_id
FROM {{from "statement_rows"}}
