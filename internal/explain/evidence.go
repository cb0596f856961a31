package explain

import (
	"context"
	"fmt"
	"slices"

	"tallyline/io/archive"
	"tallyline/io/blob"
	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/event"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// Evidence is where to look for records.
type Evidence struct {
	Paths []string
	// Gone has the files that the warehouse knows, but that have been moved or deleted.
	Gone []string

	// waiting is nil if Paths has all files. Otherwise a void's event may be in another, so this has
	// the keys of the records that the warehouse lists as waiting.
	waiting map[string]bool
}

// waits reports whether a void whose event is not in Paths is waiting for it.
func (e Evidence) waits(void *event.Event) bool {
	return e.waiting == nil || e.waiting[tally.WaitingKey(void.Fingerprint.Hi, void.Arrival)]
}

const (
	notOfSettle = "run_id NOT IN (SELECT run_id FROM runs WHERE kind = 'settle')"

	allPathsSQL = `SELECT DISTINCT path FROM sources JOIN runs USING (run_id)
WHERE state NOT IN ('draft', 'reverted') AND kind <> 'settle'
UNION DISTINCT
SELECT DISTINCT folder FROM progress WHERE folder <> '' AND ` + notOfSettle

	// A file whose records were all rejected is behind no day, but may be why a number is zero.
	pathsOfDaysSQL = `SELECT DISTINCT s.path
FROM (SELECT DISTINCT run_id, day FROM coverage WHERE kind = 'backfill' AND %s) AS c
JOIN day_sources AS d ON d.run_id = c.run_id AND d.day = c.day
JOIN sources AS s ON s.run_id = d.run_id AND s.source = d.source
UNION DISTINCT
SELECT s.path FROM rejects AS r JOIN sources AS s ON s.run_id = r.run_id AND s.source = r.source
WHERE r.` + notOfSettle

	waitingSQL = `SELECT r.key FROM %s AS r
JOIN rejects AS v ON v.run_id = r.run_id AND v.source = r.source AND v.position = r.position
WHERE r.key LIKE 'waiting %%'`

	backfilledSQL = `SELECT COUNT(DISTINCT day), MAX(covered_to) FROM coverage
WHERE kind = 'backfill' AND NOT stale AND %s`
)

// FindEvidence returns the files and archives of events that a warehouse knows. For a range that is
// wholly backfilled, they are just the files behind its final numbers.
func FindEvidence(
	ctx context.Context, reader warehouse.Reader, days calendar.Calendar, span calendar.Span,
) (Evidence, error) {
	var evidence Evidence
	query, err := pathsQuery(ctx, reader, days, span)
	if err != nil {
		return evidence, err
	}
	err = warehouse.Each(ctx, reader, query, func(row []warehouse.Cell) error {
		path := row[0].Text
		if a, _ := archive.Open(path); a != nil || blob.Exists(path) {
			evidence.Paths = append(evidence.Paths, path)
		} else {
			evidence.Gone = append(evidence.Gone, path)
		}
		return nil
	})
	slices.Sort(evidence.Paths)
	if err != nil || query == allPathsSQL && len(evidence.Gone) == 0 {
		return evidence, err
	}

	evidence.waiting = map[string]bool{}
	query = fmt.Sprintf(waitingSQL, tables.RejectRows.Name)
	err = warehouse.Each(ctx, reader, query, func(row []warehouse.Cell) error {
		evidence.waiting[row[0].Text] = true
		return nil
	})
	return evidence, err
}

func pathsQuery(
	ctx context.Context, reader warehouse.Reader, days calendar.Calendar, span calendar.Span,
) (string, error) {
	if span.Empty() {
		return allPathsSQL, nil
	}
	inDays := fmt.Sprintf("day BETWEEN '%s' AND '%s'", days.Day(span.From), days.Day(span.To-1))
	row, err := warehouse.One(ctx, reader, fmt.Sprintf(backfilledSQL, inDays))
	if err != nil {
		return "", err
	}
	backfilledDays, backfilledTo := row[0], row[1]
	if backfilledDays == fmt.Sprint(len(days.Days(span))) && backfilledTo >= instant.Format(span.To) {
		return fmt.Sprintf(pathsOfDaysSQL, inDays), nil
	}
	return allPathsSQL, nil
}
