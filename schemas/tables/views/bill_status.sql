-- How far each bill is cleared, and whether it may be paid. A held bill may not.
SELECT b.party, b.currency, b.bill_id, b.date, b.amount, b.amount - b.open_amount AS cleared, b.open_amount,
  NOT b.held AND (b.open_amount = 0 OR NOT a.blocked) AS payable, b.held
FROM (
  SELECT * FROM ({{template "committed" "bill_rows"}}) AS r
  QUALIFY ROW_NUMBER() OVER (
    PARTITION BY party, currency, bill_id ORDER BY run_id DESC, segment DESC, removed
  ) = 1
) AS b
JOIN {{from "arrears"}} AS a ON a.party = b.party AND a.currency = b.currency
WHERE NOT b.removed
