package billing

import (
	"fmt"
	"slices"

	"tallyline/internal/claims"
)

// checkOverwritten refuses while a day keeps numbers from a file that seems to have been edited.
// No backfill computes a day again that the file no longer touches, so a row that was moved would be
// billed twice. For closed months only the edits since the last close count.
func checkOverwritten(m month) error {
	var lastClose int64
	for _, closing := range m.closings {
		lastClose = max(lastClose, closing.Revision)
	}
	var days, paths []string
	for _, edit := range m.files.Edits(m.config.Calendar()) {
		period := edit.Day.Period()
		if period == m.period || m.isClosed(period) && edit.Revision >= lastClose {
			days = append(days, edit.Day.String())
			paths = append(paths, edit.Source)
		}
	}
	if len(days) == 0 {
		return nil
	}
	return fmt.Errorf("the numbers of %s come from an earlier content of %s; if that was edited, "+
		"drop them with backfill --day %s --replace, and likewise for each day; "+
		"if the path was used again for another export, pass --accept overwritten",
		claims.Listed(days, 10), claims.Listed(paths, 3), slices.Min(days))
}
