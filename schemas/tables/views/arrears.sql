-- What each party has open in each currency, the credit that it has left, and whether it is blocked.
SELECT party, currency, open_amount, {{formatDate "oldest_open_date" "%Y-%m"}} AS oldest_open_month,
  blocked, unused_credit, oldest_open_date
FROM (
  SELECT * FROM ({{template "committed" "account_rows"}}) AS r
  QUALIFY ROW_NUMBER() OVER (PARTITION BY party, currency ORDER BY run_id DESC, segment DESC, removed) = 1
) AS a
WHERE NOT removed
