-- Every allocation that was applied or reversed. It only grows, and what was applied less what was reversed is allocations.
SELECT party, currency, bill_id, credit_id, credit_kind, amount, tax_difference, action, run_id, segment
FROM ({{template "committed" "entry_rows"}}) AS e
