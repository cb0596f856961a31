-- Bills and credits each cover a stretch of their party's running total, and an allocation is where two
-- overlap. Amounts are whole cents, so that the tax is exact. It writes only the results, where
-- Tallyline also stores the documents for later runs.
SET preserve_insertion_order = false;
CREATE TEMP TABLE documents AS
SELECT kind, id, party_id AS party, currency, date, (amount * 100)::BIGINT AS cents, (tax_rate * 100)::INTEGER AS rate,
  kind = 'bill' AND coalesce(status IN ('disputed', 'void'), false) AS held
FROM (
  FROM read_csv('settle/*.csv', header = true, auto_detect = false, columns = {
    kind: 'VARCHAR', id: 'VARCHAR', party_id: 'VARCHAR', date: 'DATE', amount: 'DECIMAL(14, 2)', currency: 'VARCHAR', status: 'VARCHAR',
    tax_rate: 'DECIMAL(4, 2)', version: 'BIGINT'})
  QUALIFY row_number() OVER (PARTITION BY kind, id ORDER BY version DESC) = 1
)
WHERE date <= DATE '2026-06-30' AND (kind = 'bill' OR status IS NULL
  OR kind = 'invoice' AND status IN ('verifiable', 'verified') OR kind = 'payment' AND status IN ('paid', 'received', 'settled'));

CREATE TEMP TABLE accounts AS
SELECT party, currency, row_number() OVER ()::INTEGER AS account,
  greatest(0, sum(IF(kind <> 'bill', cents, IF(held, 0, greatest(0, -cents)))))::BIGINT AS credit, sum(IF(kind = 'bill' AND NOT held, greatest(0, cents), 0))::BIGINT AS owed
FROM documents GROUP BY party, currency;

CREATE TEMP TABLE stretches AS
SELECT account, kind, id, date, rate, held, abs(cents) AS cents, kind = 'bill' AND cents >= 0 AS is_bill, least(credit, owed) AS cleared_to,
  sum(IF(held, 0, abs(cents))) OVER (PARTITION BY account, kind = 'bill' AND cents >= 0 ORDER BY date, id, kind ROWS UNBOUNDED PRECEDING)::BIGINT AS reach
FROM documents JOIN accounts USING (party, currency)
WHERE kind = 'bill' OR cents > 0;

COPY (
  WITH starts AS (
    SELECT account, reach - cents AS start, least(reach, cleared_to) AS stop, is_bill, kind, id, rate
    FROM stretches WHERE NOT held AND cents > 0 AND reach - cents < cleared_to
  ), bills AS (FROM starts WHERE is_bill), credits AS (FROM starts WHERE NOT is_bill),
  overlaps_ AS (
    SELECT b.account, b.id AS bill_id, c.id AS credit_id, c.kind, least(b.stop, c.stop) - b.start AS cents, b.rate AS rb, c.rate AS ri
    FROM bills AS b ASOF JOIN credits AS c ON b.account = c.account AND b.start >= c.start
    UNION ALL
    SELECT b.account, b.id, c.id, c.kind, least(b.stop, c.stop) - c.start, b.rate, c.rate
    FROM credits AS c ASOF JOIN bills AS b ON b.account = c.account AND c.start >= b.start WHERE c.start > b.start
  ), taxed AS (
    SELECT *, cents * 100 * (rb - ri) AS n, (100 + rb) * (100 + ri) AS d FROM overlaps_
  )
  SELECT party, currency, bill_id, credit_id, kind AS credit_kind, cents::DECIMAL(16, 0) * 0.01 AS amount,
    IF(kind = 'invoice', coalesce(n // d + IF(2 * abs(n % d) > d OR 2 * abs(n % d) = d AND n // d % 2 <> 0, sign(n), 0), 0), 0)::DECIMAL(16, 0) * 0.01 AS tax_difference
  FROM taxed JOIN accounts USING (account)
) TO 'peer-allocations.parquet';

CREATE TEMP VIEW bills AS
SELECT account, id, date, cents, held, IF(held, cents, least(cents, greatest(0, reach - cleared_to))) AS open FROM stretches WHERE is_bill;

CREATE TEMP TABLE standings AS
SELECT account, party, currency, greatest(0, owed - credit) AS open, oldest, coalesce(min(oldest) OVER (PARTITION BY party) < DATE '2026-04-01', false) AS blocked
FROM accounts LEFT JOIN (SELECT account, min(date) AS oldest FROM bills WHERE open > 0 AND NOT held GROUP BY account) USING (account);

COPY (
  SELECT party, currency, id AS bill_id, date, cents::DECIMAL(16, 0) * 0.01 AS amount, (cents - b.open)::DECIMAL(16, 0) * 0.01 AS cleared,
    b.open::DECIMAL(16, 0) * 0.01 AS open_amount, NOT held AND (b.open = 0 OR NOT blocked) AS payable
  FROM bills AS b JOIN standings USING (account)
) TO 'peer-bill_status.parquet';

COPY (
  SELECT party, currency, open::DECIMAL(16, 0) * 0.01 AS open_amount, strftime(oldest, '%Y-%m') AS oldest_open_month, blocked FROM standings
) TO 'peer-arrears.parquet';
