-- The part of each bill that each credit clears.
SELECT party, currency, bill_id, credit_id, credit_kind, amount, tax_difference
FROM (
  SELECT * FROM {{from "settlement_entries"}}
  QUALIFY ROW_NUMBER() OVER (
    PARTITION BY party, currency, bill_id, credit_kind, credit_id ORDER BY run_id DESC, segment DESC, action
  ) = 1
) AS e
WHERE action = 'apply'
