-- Each tenant's use of each quota by billing day or month and unit, under the limits of the last run that changed them.
WITH limits AS (
  SELECT * FROM {{from "quota_rows"}}
  QUALIFY DENSE_RANK() OVER (PARTITION BY meter ORDER BY revision DESC, run_id DESC) = 1
), periods AS (
  SELECT meter, period AS length FROM limits WHERE quota IS NOT NULL GROUP BY meter, period
), placed AS (
  SELECT u.*, p.length, IF(p.length = 'day', u.day, {{monthOf "u.day"}}) AS first_day
  FROM {{from "usage"}} AS u JOIN periods AS p ON p.meter = u.meter
), timed AS (
  SELECT *
    {{- range aggregations}}{{if .Timed}},
    {{.Time}} OVER (PARTITION BY meter, tenant_id, length, first_day, unit) AS {{.TimeColumn}}{{end}}{{end}}
  FROM placed
), totals AS (
  SELECT meter, tenant_id, length, first_day, unit,
    {{template "common columns"}}
    {{- range aggregations}}{{if not .Distinct}},
    {{.Number}} AS {{.NumberColumn}}{{end}}{{end}}
  FROM timed
  GROUP BY 1, 2, 3, 4, 5
), uniques AS (
  SELECT m.meter, m.tenant_id, p.length, IF(p.length = 'day', m.day, {{monthOf "m.day"}}) AS first_day, m.unit
    {{- template "member numbers"}}
  FROM {{from "usage_members"}} AS m JOIN periods AS p ON p.meter = m.meter
  GROUP BY 1, 2, 3, 4, 5
), measured AS (
  SELECT meter, tenant_id, length, first_day, unit, source, {{template "value"}} AS used
  FROM totals LEFT JOIN uniques USING (meter, tenant_id, length, first_day, unit)
), limited AS (
  SELECT u.*, COALESCE(own.quota, usual.quota) AS quota
  FROM measured AS u
  LEFT JOIN limits AS own ON own.meter = u.meter AND own.period = u.length AND own.tenant_id = u.tenant_id
  LEFT JOIN limits AS usual ON usual.meter = u.meter AND usual.period = u.length AND usual.tenant_id IS NULL
)
SELECT meter, tenant_id,
  IF(length = 'day', {{formatDate "first_day" "%Y-%m-%d"}}, {{formatDate "first_day" "%Y-%m"}}) AS period,
  used, quota,
  CASE
    WHEN used >= quota THEN {{decimal "0"}}
    WHEN used >= quota - {{decimal "'99999999999999999999.999999999999999999'"}} THEN quota - used
  END AS remaining,
  unit, source, first_day
FROM limited
WHERE quota IS NOT NULL
