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
		scope += fmt.Sprintf(" AND %s >= DATE '%s'", partitionColumn, time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly))
	}
	whole := "TO_JSON_STRING(STRUCT(" + columnList(table) + "))"
	return fmt.Sprintf("DELETE FROM %[1]s WHERE %[2]s AND %[3]s IN (SELECT %[3]s FROM %[1]s WHERE %[2]s QUALIFY RANK() OVER (PARTITION BY run_id, %[4]s ORDER BY %[5]s) > 1)",
		w.relation(table.Name), scope, whole, table.Key, table.Newest)
}
