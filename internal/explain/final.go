package explain

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"tallyline/internal/run"
	"tallyline/io/warehouse"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
)

// Final is what a warehouse says of the final numbers of one meter and tenant in a range.
type Final struct {
	// Closed is the config of the numbers, if all are in closed months and have one definition, which
	// the given config lacks.
	Closed *config.Config
	// Redefined has the months that were computed with another definition than the one to explain by.
	Redefined []string
	Stale     []string // days
	Events    int64
}

const (
	claimedDaysSQL = `SELECT c.day, %[1]s, n.config, IF(c.stale, 'stale', ''), COALESCE(p.period, '')
FROM coverage AS c
JOIN runs AS n ON n.run_id = c.run_id
LEFT JOIN (SELECT DISTINCT period FROM closings) AS p ON p.period = %[1]s
WHERE c.kind = 'backfill' AND c.meter = %s AND c.covered_to > '%s' AND c.covered_from < '%s'
ORDER BY c.day`

	finalEventsSQL = "SELECT COALESCE(SUM(events), 0) FROM %s WHERE meter = %s AND tenant_id = %s AND %s"
)

// FinalOf describes the final numbers that a question is about.
func FinalOf(ctx context.Context, reader warehouse.Reader, c *config.Config, q Question) (*Final, error) {
	days, err := claimedDays(ctx, reader, q)
	if err != nil {
		return nil, err
	}
	f := &Final{Closed: closedConfig(days, c, q.Meter)}
	given := basisOf(c, q.Meter)
	for _, day := range days {
		if f.Closed == nil && day.basis != given {
			f.Redefined = append(f.Redefined, day.month)
		}
		if day.stale {
			f.Stale = append(f.Stale, day.date)
		}
	}
	f.Redefined = slices.Compact(f.Redefined)
	f.Stale = slices.Compact(f.Stale)

	d := reader.Dialect()
	rows := tables.Claimed(d, tables.FinalRows.Name, tables.Backfill)
	inRange := run.Within(c.Calendar(), q.Range)
	query := fmt.Sprintf(finalEventsSQL, rows, d.Quote(q.Meter), d.Quote(q.Tenant), inRange)
	events, err := warehouse.One(ctx, reader, query)
	if err != nil {
		return nil, err
	}
	f.Events, err = strconv.ParseInt(events[0], 10, 64)
	return f, err
}

// claimedDay is a backfill's claim on a day of the question's meter.
type claimedDay struct {
	date, month   string
	config        *config.Config // the backfill's
	basis         string         // of the meter in that config
	stale, closed bool
}

func claimedDays(ctx context.Context, reader warehouse.Reader, q Question) (days []claimedDay, err error) {
	d := reader.Dialect()
	month := d.FormatDate("c.day", "%Y-%m")
	from, to := instant.Format(q.Range.From), instant.Format(q.Range.To)
	query := fmt.Sprintf(claimedDaysSQL, month, d.Quote(q.Meter), from, to)
	err = warehouse.Each(ctx, reader, query, func(row []warehouse.Cell) error {
		c, err := config.Metering(row[2].Text).Config()
		if err != nil {
			return err
		}
		days = append(days, claimedDay{
			date:   row[0].Text,
			month:  row[1].Text,
			config: c,
			basis:  basisOf(c, q.Meter),
			stale:  row[3].Text != "",
			closed: row[4].Text != "",
		})
		return nil
	})
	return days, err
}

// closedConfig returns Final.Closed. Of several configs it takes the one that knows the most inputs.
func closedConfig(days []claimedDay, given *config.Config, slug string) *config.Config {
	var closed *config.Config
	for _, day := range days {
		if !day.closed || day.basis != days[0].basis {
			return nil
		}
		if closed == nil || len(day.config.LaterInputs) > len(closed.LaterInputs) {
			closed = day.config
		}
	}
	if closed == nil || days[0].basis == basisOf(given, slug) && len(closed.LaterInputs) == 0 {
		return nil
	}
	if stated, _ := closed.Overlap(); stated == "" { // its files merged, whatever a new run would ask
		closed.Input.Overlap = config.Merge
	}
	return closed
}

// basisOf is empty if the config has no such meter.
func basisOf(c *config.Config, slug string) string {
	if i := slices.Index(c.Slugs(), slug); i >= 0 {
		return c.Basis(&c.Meters[i])
	}
	return ""
}
