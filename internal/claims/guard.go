package claims

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Dropped is the files that a day's numbers came from or waited for, and that --replace has left out.
type Dropped struct {
	Day   string   `json:"day"`
	Files []string `json:"files"`
}

func (h *history) drop(day calendar.Day, paths ...string) {
	if len(paths) > 0 {
		h.dropped[day] = append(h.dropped[day], paths...)
	}
}

func (h *history) droppedByDay() (all []Dropped) {
	for _, day := range slices.Sorted(maps.Keys(h.dropped)) {
		paths := slices.Sorted(slices.Values(h.dropped[day]))
		all = append(all, Dropped{Day: day.String(), Files: slices.Compact(paths)})
	}
	return all
}

// guard notes that a claim would lose files without consent.
func (h *history) guard(claim *tables.Claim) {
	h.guarded = append(h.guarded, claim.Day.String())
	for digest, path := range h.filesOf(claim) {
		if h.has(claim.Day, digest) || h.lacking[digest] != "" {
			continue
		}
		h.lacking[digest] = path
		if h.gone(digest) {
			h.lost = append(h.lost, path)
		}
	}
}

// guardRefusal advises --replace only where all that it would drop could be read again.
func (h *history) guardRefusal() error {
	if len(h.guarded) == 0 {
		return nil
	}
	days := Listed(h.guarded, 10)
	paths := Listed(slices.Collect(maps.Values(h.lacking)), 3)
	text := fmt.Sprintf("the final numbers of %s were computed from files that this run was not given, or that "+
		"have changed other than by appending: %s. Nothing was published. ", days, paths)
	switch {
	case len(h.lost) > 0:
		text += fmt.Sprintf("Restore %s, or say with --input where to find them. "+
			"Their events are in no other place, and --replace would drop them from the numbers", Listed(h.lost, 3))
	case len(h.pruned) > 0:
		text += fmt.Sprintf("Add them with --input. To drop what only they held, give --replace a range of just "+
			"those days: without one it could also drop the pruned %s", slices.Min(h.pruned))
	default:
		text += "Add them with --input, or pass --replace to drop what only they held"
	}
	return errors.New(text)
}
