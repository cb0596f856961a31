package backfill

import (
	"context"
	"fmt"
	"math"
	"strings"
	"text/template"
	"time"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/measure"
	"tallyline/schemas/tables"
)

// diffClaims takes a run's id, which this program made, and a revision. It names the run's claims, and
// those that were current before the revision.
const diffClaims = `WITH mine AS (
  SELECT * FROM (SELECT * FROM draft_claims UNION ALL SELECT * FROM claims) AS every WHERE run_id = '%s'
  QUALIFY revision = MIN(revision) OVER ()
), theirs AS (
  SELECT * FROM claims WHERE kind = 'backfill' AND revision < %s
  QUALIFY revision = MAX(revision) OVER (PARTITION BY meter, day)
)`

// diffRows follows diffClaims, and takes a diffShape.
var diffRows = template.Must(template.New("diff").Parse(`
{{- define "covers" -}}
{{.}}.meter = r.meter AND {{.}}.day = r.day
    AND {{.}}.covered_from <= r.window_start AND r.window_start < {{.}}.covered_to
{{- end -}}
, sides AS (
  SELECT r.*, TRUE AS is_after FROM final_rows AS r
  JOIN mine AS m ON r.run_id = m.run_id AND {{template "covers" "m"}}
  UNION ALL
  SELECT r.*, FALSE AS is_after FROM final_rows AS r
  JOIN theirs AS t ON r.run_id = t.run_id AND {{template "covers" "t"}}
  JOIN mine AS m ON {{template "covers" "m"}}
), paired AS (
  SELECT meter, tenant_id, day, window_start, dimensions, unit,
    MIN(IF(aggregation IN ({{.Additive}}), 1, 0)) = 1 AS additive,
    MAX(IF(is_after, NULL, value)) AS value_before, MAX(IF(is_after, value, NULL)) AS value_after,
    SUM(IF(is_after, 0, events)) AS events_before, SUM(IF(is_after, events, 0)) AS events_after
  FROM sides GROUP BY meter, tenant_id, day, window_start, dimensions, unit
), totals AS (
  SELECT meter, tenant_id, {{.Place}}, unit, {{.Before}} AS value_before, {{.After}} AS value_after,
    SUM(events_before) AS events_before, SUM(events_after) AS events_after,
    SUM(IF(value_before IS DISTINCT FROM value_after OR events_before <> events_after, 1, 0)) AS changed_rows
  FROM paired GROUP BY meter, tenant_id, {{.Place}}, unit
)
SELECT meter, tenant_id, {{.Place}}, unit, value_before, value_after, events_before, events_after, changed_rows
FROM totals WHERE changed_rows > 0 ORDER BY meter, tenant_id, {{.Place}}, unit`))

// diffShape is what a diff by day and one by window spell differently. All of it is SQL.
type diffShape struct {
	Place         string // the columns that tell a tenant's rows apart
	Before, After string // aggregates that give a place's values
	Additive      string // the aggregations whose windows add up to a day's value
}

func shapeOfDiff(d tables.Dialect, byWindow bool) diffShape {
	additive := d.List(measure.Names((*measure.Aggregation).Additive))
	if byWindow {
		return diffShape{"window_start, dimensions", "MAX(value_before)", "MAX(value_after)", additive}
	}
	before := d.Sum("IF(additive, value_before, NULL)")
	after := d.Sum("IF(additive, value_after, NULL)")
	return diffShape{"day", before, after, additive}
}

// DiffQuery returns SQL that compares a backfill's numbers with those that it replaced or, unless it
// is published, with the current ones. It gives a row for each window or each day that differs.
func DiffQuery(ctx context.Context, reader warehouse.Reader, id string, byWindow bool) (string, error) {
	revision, err := revisionToDiff(ctx, reader, id)
	if err != nil {
		return "", err
	}
	claims := fmt.Sprintf(diffClaims, id, revision)
	if err := checkSides(ctx, reader, claims); err != nil {
		return "", err
	}
	var rows strings.Builder
	err = diffRows.Execute(&rows, shapeOfDiff(reader.Dialect(), byWindow))
	return claims + rows.String(), err
}

// revisionToDiff returns the revision of a published backfill, and for any other one that follows all.
func revisionToDiff(ctx context.Context, reader warehouse.Reader, id string) (revision string, err error) {
	const backfills = "SELECT run_id, state, revision FROM runs WHERE kind = 'backfill' AND note IS NULL"
	err = warehouse.Each(ctx, reader, backfills, func(row []warehouse.Cell) error {
		switch {
		case row[0].Text != id:
		case row[1].Text == tables.Published:
			revision = row[2].Text
		default:
			revision = fmt.Sprint(math.MaxInt64)
		}
		return nil
	})
	if err == nil && revision == "" {
		return "", errNoBackfill(id)
	}
	return revision, err
}

// checkSides fails if rows that a diff compares are damaged. It lets the diff do without other runs' rows.
func checkSides(ctx context.Context, reader warehouse.Reader, claims string) error {
	faults, err := warehouse.SkipDamaged(reader, tables.FinalRows.Name)
	if len(faults) == 0 {
		return err
	}
	compared := claims + ` SELECT run_id, day FROM mine
UNION SELECT run_id, day FROM theirs WHERE day IN (SELECT day FROM mine)`
	return warehouse.Each(ctx, reader, compared, func(row []warehouse.Cell) error {
		date, err := time.Parse(time.DateOnly, row[1].Text)
		for _, fault := range faults {
			if fault.RunID == row[0].Text && fault.MayHold(calendar.DayOf(date)) {
				return fault
			}
		}
		return err
	})
}
