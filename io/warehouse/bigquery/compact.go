package bigquery

import (
	"context"
	"fmt"
	"time"

	"tallyline/schemas/tables"
)

// Each compaction is billed for the two days that it reads.
const compactEvery = time.Hour

// Compact does its work at the first call, and then hourly.
func (w *writer) Compact(ctx context.Context) error {
	if time.Since(w.compactedAt) < compactEvery {
		return nil
	}
	w.compactedAt = time.Now() // a failure is not worth paying for again at once
	for _, table := range tables.All() {
		if !isCompacted(table) {
			continue
		}
		if err := w.exec(ctx, "compact "+table.Name+" in", w.compaction(table)); err != nil {
			return err
		}
	}
	return nil
}

// isCompacted is false for a table that is ordered by run alone, in which no row supersedes another of its run.
func isCompacted(table tables.Description) bool {
	return table.Key != "" && table.Newest != "run_id DESC" && columnIndex(table, "run_id") >= 0
}

// compaction deletes the recent rows of live streams that the same stream has superseded. Other runs'
// rows need not be unique by the table's key. Rows that tie all stay, so the newest always does.
func (w *writer) compaction(table tables.Description) string {
	scope := "run_id IN (SELECT run_id FROM " + w.relation(tables.ProgressLog.Name) + ")"
	if partitionIndex(table) >= 0 {
		yesterday := time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)
		scope += fmt.Sprintf(" AND %s >= DATE '%s'", partitionColumn, yesterday)
	}
	wholeRow := "TO_JSON_STRING(STRUCT(" + columnList(table) + "))"
	superseded := fmt.Sprintf(
		"SELECT %s FROM %s WHERE %s QUALIFY RANK() OVER (PARTITION BY run_id, %s ORDER BY %s) > 1",
		wholeRow, w.relation(table.Name), scope, table.Key, table.Newest)
	return fmt.Sprintf("DELETE FROM %s WHERE %s AND %s IN (%s)", w.relation(table.Name), scope, wholeRow, superseded)
}
