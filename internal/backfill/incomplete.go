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
	"tallyline/schemas/tables"
	"tallyline/transforms/index"
)

// A day is incomplete if an archive has been pruned of files that may hold its events, and it has no
// final numbers that saw them. Numbers from what is left would be too low, and would hide the fast ones.

// archivesOf returns the archives among a run's input.
func archivesOf(in run.Input) []*archive.Archive {
	byDir := map[string]*archive.Archive{}
	for _, file := range in.Files {
		if a := in.ArchiveOf(file); a != nil {
			byDir[a.Dir] = a
		}
	}
	return slices.Collect(maps.Values(byDir))
}

// incompleteWindows returns the windows of the request that pruning may have cost events.
func incompleteWindows(b *claims.Backfill, archives []*archive.Archive) (calendar.Spans, error) {
	var pruned calendar.Span
	for _, a := range archives {
		before, err := index.PrunedBefore(b.Config, a)
		if err != nil {
			return nil, err
		}
		pruned.To = max(pruned.To, min(before, b.Closed))
	}
	if !b.Range.Empty() {
		pruned = pruned.Intersect(b.Range)
	}
	var final []calendar.Span
	for _, claim := range claims.Current(tables.Backfill, b.Before.Claims).All() {
		final = append(final, claim.Span())
	}
	return calendar.Union(pruned).Without(calendar.Union(final...)), nil
}

// leaveOutIncomplete takes the days with such windows out of those to compute, and returns them.
// Only --replace with a range computes them.
func leaveOutIncomplete(b *claims.Backfill, windows calendar.Spans) ([]calendar.Day, error) {
	var days []calendar.Day
	for _, day := range slices.Sorted(maps.Keys(b.Whole)) {
		if len(windows.Intersect(calendar.Spans{b.Config.Calendar().Span(day)})) > 0 {
			days = append(days, day)
		}
	}
	if len(days) == 0 {
		return nil, nil
	}
	named := claims.Listed(run.Spell(days), 10)
	if !b.Range.Empty() && b.MayDrop {
		notice.Printf("Computing %s without the archive's pruned files, which may hold events of that time.", named)
		return nil, nil
	}
	if !b.Range.Empty() && len(days) == len(b.Whole) {
		return nil, fmt.Errorf("the archive has been pruned of files that may hold events of %s. Nothing was "+
			"published. Restore them, or pass --replace to make final what the other files hold", named)
	}
	for _, day := range days {
		delete(b.Whole, day)
	}
	return days, nil
}
