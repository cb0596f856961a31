package pipelines

import (
	"context"
	"fmt"
	"slices"

	"tallyline/io/archive"
	"tallyline/io/blob"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
)

// Evidence returns the paths of the files that a warehouse knows, and those of them that have gone.
// For a range that is wholly backfilled they are just the files behind its final numbers.
func Evidence(ctx context.Context, reader warehouse.Reader, c *config.Config, span calendar.Span) (paths, gone []string, err error) {
	query := "SELECT DISTINCT path FROM sources JOIN runs USING (run_id) WHERE state NOT IN ('draft', 'reverted') " +
		"UNION DISTINCT SELECT DISTINCT folder FROM progress WHERE folder <> ''"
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
UNION DISTINCT SELECT s.path FROM rejects AS r JOIN sources AS s ON s.run_id = r.run_id AND s.source = r.source`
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
