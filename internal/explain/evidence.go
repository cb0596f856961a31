package explain

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"tallyline/internal/run"
	"tallyline/io/archive"
	"tallyline/io/blob"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
)

// Evidence returns the paths of the files of events that a warehouse knows, and those of them that have gone.
// For a range that is wholly backfilled they are just the files behind its final numbers.
func Evidence(ctx context.Context, reader warehouse.Reader, c *config.Config, span calendar.Span) (paths, gone []string, err error) {
	const ofUsage = "run_id NOT IN (SELECT run_id FROM runs WHERE kind = 'settle')"
	query := "SELECT DISTINCT path FROM sources JOIN runs USING (run_id) WHERE state NOT IN ('draft', 'reverted') AND kind <> 'settle' " +
		"UNION DISTINCT SELECT DISTINCT folder FROM progress WHERE folder <> '' AND " + ofUsage
	if days := c.Calendar(); !span.Empty() {
		inDays := fmt.Sprintf("day BETWEEN '%s' AND '%s'", days.Day(span.From), days.Day(span.To-1))
		covered, err := warehouse.One(ctx, reader, "SELECT COUNT(DISTINCT day), MAX(covered_to) FROM coverage WHERE kind = 'backfill' AND NOT stale AND "+inDays)
		if err != nil {
			return nil, nil, err
		}
		// A file whose records were all rejected is behind no day, but may be why a number is zero.
		if covered[0] == fmt.Sprint(len(days.Days(span))) && covered[1] >= instant.Format(span.To) {
			query = `SELECT DISTINCT s.path FROM (SELECT DISTINCT run_id, day FROM coverage WHERE kind = 'backfill' AND ` + inDays + `) AS c
JOIN day_sources AS d ON d.run_id = c.run_id AND d.day = c.day JOIN sources AS s ON s.run_id = d.run_id AND s.source = d.source
UNION DISTINCT SELECT s.path FROM rejects AS r JOIN sources AS s ON s.run_id = r.run_id AND s.source = r.source WHERE r.` + ofUsage
		}
	}
	err = warehouse.Each(ctx, reader, query, func(row []warehouse.Cell) error {
		if a, _ := archive.Open(row[0].Text); a != nil || blob.Exists(row[0].Text) {
			paths = append(paths, row[0].Text)
		} else {
			gone = append(gone, row[0].Text)
		}
		return nil
	})
	slices.Sort(paths)
	return paths, gone, err
}

// Final is what a warehouse says of the final numbers of one meter and tenant in a range.
type Final struct {
	// Closed is set if all of them are in closed months, and have one definition that the given config lacks. It is their config.
	Closed *config.Config
	// Redefined has the months that were computed with another definition than that of Closed, or else of the given config.
	Redefined []string
	Stale     []string // days
	Events    int64
}

// FinalOf describes the final numbers in a range.
func FinalOf(ctx context.Context, reader warehouse.Reader, c *config.Config, slug, tenant string, span calendar.Span) (f Final, err error) {
	days := c.Calendar()
	quote := reader.Dialect().Quote
	month := reader.Dialect().FormatDate("c.day", "%Y-%m")
	query := fmt.Sprintf(`SELECT c.day, %[1]s, n.config, IF(c.stale, 'stale', ''), COALESCE(p.period, '') FROM coverage AS c JOIN runs AS n ON n.run_id = c.run_id
LEFT JOIN (SELECT DISTINCT period FROM closings) AS p ON p.period = %[1]s
WHERE c.kind = 'backfill' AND c.meter = %s AND c.covered_to > '%s' AND c.covered_from < '%s' ORDER BY c.day`,
		month, quote(slug), instant.Format(span.From), instant.Format(span.To))
	var widest *config.Config
	given := basisOf(c, slug)
	bases := map[string]bool{}
	open := false
	err = warehouse.Each(ctx, reader, query, func(row []warehouse.Cell) error {
		then, err := config.Metering(row[2].Text).Config()
		if err != nil {
			return err
		}
		if widest == nil || len(then.LaterInputs) > len(widest.LaterInputs) {
			widest = then
		}
		basis := basisOf(then, slug)
		bases[basis], open = true, open || row[4].Text == ""
		if basis != given {
			f.Redefined = append(f.Redefined, row[1].Text)
		}
		if row[3].Text != "" {
			f.Stale = append(f.Stale, row[0].Text)
		}
		return nil
	})
	if err != nil {
		return f, err
	}
	f.Redefined, f.Stale = slices.Compact(f.Redefined), slices.Compact(f.Stale)
	if len(bases) == 1 && !open && (!bases[given] || len(widest.LaterInputs) > 0) {
		f.Closed, f.Redefined = widest, nil
		if stated, _ := widest.Overlap(); stated == "" { // its files merged, whatever a new run would ask
			widest.Input.Overlap = config.Merge
		}
	}
	events, err := warehouse.One(ctx, reader, fmt.Sprintf("SELECT COALESCE(SUM(events), 0) FROM %s WHERE meter = %s AND tenant_id = %s AND %s",
		tables.Claimed(reader.Dialect(), tables.FinalRows.Name, tables.Backfill), quote(slug), quote(tenant), run.Within(days, span)))
	if err == nil {
		f.Events, err = strconv.ParseInt(events[0], 10, 64)
	}
	return f, err
}

// basisOf is empty if the config has no such meter.
func basisOf(c *config.Config, slug string) string {
	if i := slices.Index(c.Slugs(), slug); i >= 0 {
		return c.Basis(&c.Meters[i])
	}
	return ""
}
