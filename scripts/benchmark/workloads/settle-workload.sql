-- Three years of documents in no order. One party holds 5% of them, and the others some 200 each.
-- One row in 50 is a later version of another, and one payment in 50 is a refund.
CREATE MACRO draw(i, what, n) AS (hash(hash(i, getvariable('seed')) + what::HUGEINT) % n)::BIGINT;
COPY (
  WITH rows AS (
    SELECT i, IF(i % 50 = 49, draw(i, 1, getvariable('events')) // 50 * 50, i) AS d FROM range(getvariable('events')) AS t(i)
  ), documents AS (
    SELECT *, ['bill', 'bill', 'bill', 'invoice', 'payment', 'invoice'][1 + draw(d, 2, 6)] AS kind FROM rows
  )
  SELECT kind, 'D' || (1000000000 + d) AS id,
    IF(draw(d, 3, 20) = 0, 'large', 'p' || draw(d, 4, getvariable('events') // 200 + 1)) AS party_id,
    DATE '2023-07-01' + draw(d, 5, 1096)::INTEGER AS date,
    (1 + draw(i, 6, 500000))::DECIMAL(12, 0) * IF(kind = 'payment' AND draw(i, 7, 50) = 0, -0.01, 0.01) AS amount,
    IF(draw(d, 8, 10) = 0, 'USD', 'CNY') AS currency,
    CASE kind WHEN 'invoice' THEN IF(draw(i, 9, 30) = 0, 'reversed', 'verified') WHEN 'payment' THEN 'paid' ELSE IF(draw(i, 9, 50) = 0, 'disputed', NULL) END AS status,
    CASE kind WHEN 'bill' THEN 0.06 WHEN 'invoice' THEN [0.06, 0.06, 0.03, 0.01][1 + draw(i, 10, 4)] END AS tax_rate,
    IF(d = i, 1, i) AS version
  FROM documents
) TO 'settle' (FORMAT csv, PER_THREAD_OUTPUT);
