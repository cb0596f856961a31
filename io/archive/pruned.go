package archive

import (
	"slices"
	"time"

	"tallyline/io/archive/manifest"
	"tallyline/io/blob"
)

// PrunedDay is a day folder that has been deleted by pruning.
type PrunedDay struct {
	// End is the end of the UTC day. No message in the folder, or in an earlier one, arrived later.
	End time.Time
	// Files is the paths that it held. It is empty if the folder went before there was a manifest.
	Files []string
}

// LastPrunedDay returns the last day that pruning has taken and nobody has put back, or nil.
func (a *Archive) LastPrunedDay() (*PrunedDay, error) {
	inv, err := a.takeInventory()
	if err != nil {
		return nil, err
	}
	pruned, err := a.prunedThrough(inv)
	if err != nil {
		return nil, err
	}
	var kept []span
	for _, i := range inv.items {
		if i.present {
			kept = append(kept, i.span())
		}
	}
	missing := uncovered(span{1, pruned}, kept)
	if len(missing) == 0 {
		return nil, nil
	}
	return a.prunedDayOf(missing[len(missing)-1].last, inv)
}

// prunedDayOf returns the day whose folder ended with a segment.
func (a *Archive) prunedDayOf(segment int64, inv *inventory) (*PrunedDay, error) {
	for _, name := range slices.Backward(inv.days) {
		if slices.Contains(inv.folders, name) {
			continue
		}
		entries, err := manifest.List(blob.Join(a.Dir, name))
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(entries, func(e manifest.Entry) bool { return e.Last == segment }) {
			start, err := time.Parse(dayLayout, name)
			day := &PrunedDay{End: start.AddDate(0, 0, 1)}
			for _, entry := range entries {
				day.Files = append(day.Files, entry.Path)
			}
			return day, err
		}
	}
	for _, i := range inv.items {
		if firstIn(i.path) > segment {
			start, err := time.Parse(dayLayout, dayOf(i.path))
			return &PrunedDay{End: start}, err
		}
	}
	return &PrunedDay{End: time.Now()}, nil
}
