package claims

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
)

// Uncompared is final numbers that no reconcile can check, because no stream covered their windows.
// Each meter counts a window, and an event, once.
type Uncompared struct {
	// Windows counts the windows that hold numbers, once for each meter.
	Windows int64 `json:"windows"`
	// Events counts their events, once for each meter.
	Events int64 `json:"events"`
}

// OnlyFinal measures the final numbers of the config's meters in windows that no stream covered.
func OnlyFinal(
	ctx context.Context, q warehouse.Querier, c *config.Config, within calendar.Span,
) (Uncompared, error) {
	final, err := coveredBy(ctx, q, tables.Backfill)
	if err != nil {
		return Uncompared{}, err
	}
	fast, err := coveredBy(ctx, q, tables.Stream)
	if err != nil {
		return Uncompared{}, err
	}
	// Naming the days that have gaps spares reading the numbers of all the others.
	days := map[string]bool{}
	for _, slug := range c.Slugs() {
		for _, gap := range final[slug].Without(fast[slug]).Intersect(calendar.Spans{within}) {
			for _, day := range c.Calendar().Days(gap) {
				days[day.String()] = true
			}
		}
	}
	if len(days) == 0 {
		return Uncompared{}, nil
	}
	d := q.Dialect()
	meters := d.List(c.Slugs())
	dates := d.List(slices.Sorted(maps.Keys(days)))
	sql := fmt.Sprintf(onlyFinalSQL, meters, dates, instant.Format(within.From), instant.Format(within.To))
	row, err := warehouse.One(ctx, q, sql)
	if err != nil {
		return Uncompared{}, err
	}
	windows, windowsErr := strconv.ParseInt(row[0], 10, 64)
	events, eventsErr := strconv.ParseInt(row[1], 10, 64)
	return Uncompared{Windows: windows, Events: events}, errors.Join(windowsErr, eventsErr)
}

const onlyFinalSQL = `SELECT COUNT(*), COALESCE(SUM(r.events), 0) FROM (
  SELECT meter, day, window_start, SUM(events) AS events FROM usage_final
  WHERE meter IN (%s) AND day IN (%s) AND window_start >= '%s' AND window_start < '%s'
  GROUP BY 1, 2, 3
) AS r
LEFT JOIN coverage AS c ON c.kind = 'stream' AND c.meter = r.meter AND c.day = r.day
  AND c.covered_from <= r.window_start AND r.window_start < c.covered_to
WHERE c.meter IS NULL`

// coveredBy returns the windows that the runs of a kind cover, by meter.
func coveredBy(ctx context.Context, q warehouse.Querier, kind string) (map[string]calendar.Spans, error) {
	d := q.Dialect()
	sql := fmt.Sprintf("SELECT meter, %s, %s FROM coverage WHERE kind = %s",
		d.Steps("covered_from", 0, 1), d.Steps("covered_to", 0, 1), d.Quote(kind))
	covered := map[string]calendar.Spans{}
	err := warehouse.Each(ctx, q, sql, func(row []warehouse.Cell) error {
		from, fromErr := strconv.ParseInt(row[1].Text, 10, 64)
		to, toErr := strconv.ParseInt(row[2].Text, 10, 64)
		span := calendar.Span{From: from * int64(time.Second), To: to * int64(time.Second)}
		covered[row[0].Text] = append(covered[row[0].Text], span)
		return errors.Join(fromErr, toErr)
	})
	for meter, spans := range covered {
		covered[meter] = calendar.Union(spans...)
	}
	return covered, err
}
