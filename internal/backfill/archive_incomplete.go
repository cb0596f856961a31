package backfill

import (
	"fmt"
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/archive"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
	"tallyline/transforms/index"
)

// incompleteWindows have no final numbers, and an archive has been pruned of files that may hold
// their events. Numbers from what is left could be too low, and would hide the fast ones.
type incompleteWindows struct {
	spans calendar.Spans
	days  calendar.Calendar
}

// findIncompleteWindows looks only at those that the request could compute.
func findIncompleteWindows(
	request *claims.Backfill, past *history, archives []*archive.Archive,
) (incompleteWindows, error) {
	var pruned calendar.Span
	for _, a := range archives {
		before, err := index.PrunedBefore(request.Config, a)
		if err != nil {
			return incompleteWindows{}, err
		}
		pruned.To = max(pruned.To, min(before, request.Closed))
	}
	if !request.Range.Empty() {
		pruned = pruned.Intersect(request.Range)
	}
	spans := calendar.Union(pruned).Without(past.final.Windows())
	return incompleteWindows{spans: spans, days: request.Config.Calendar()}, nil
}

func (w incompleteWindows) touch(day calendar.Day) bool {
	return len(w.spans.Intersect(calendar.Spans{w.days.Span(day)})) > 0
}

// leaveOut takes their days out of those that the request computes, and returns them. Only --replace
// with a range computes them, and a range that has no other day is refused.
func (w incompleteWindows) leaveOut(request *claims.Backfill) ([]calendar.Day, error) {
	days := slices.Sorted(maps.Keys(request.Whole))
	days = slices.DeleteFunc(days, func(day calendar.Day) bool { return !w.touch(day) })
	if len(days) > 0 && !request.Range.Empty() {
		named := claims.Listed(run.Spell(days), 10)
		if request.MayDrop {
			notice.Printf("Computing %s without the archive's pruned files, which may hold events of that time.", named)
			return nil, nil
		}
		if len(days) == len(request.Whole) {
			return nil, fmt.Errorf("the archive has been pruned of files that may hold events of %s. Nothing was "+
				"published. Restore them, or pass --replace to make final what the other files hold", named)
		}
	}
	for _, day := range days {
		delete(request.Whole, day)
	}
	return days, nil
}
