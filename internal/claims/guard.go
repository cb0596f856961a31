package claims

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"tallyline/schemas/calendar"
)

// Dropped is the files that a day's numbers came from or waited for, and that --replace has left out.
type Dropped struct {
	// Day is the billing day.
	Day string `json:"day"`
	// Files lists the files whose records it loses.
	Files []string `json:"files"`
}

// replaceGuard keeps a run from replacing numbers that came from files which it was not given. One
// late event in today's file must never wipe out yesterday.
type replaceGuard struct {
	isGone func(digest string) bool // whether a file no longer exists
	pruned []calendar.Day           // the days that a --replace without a range would drop too

	// Without --replace:
	refused []string          // the days that would lose files
	lacking map[string]string // those files: a path for each digest
	// With it:
	dropped map[calendar.Day][]string // paths
}

// refuse notes that a day would lose files without consent.
func (g *replaceGuard) refuse(day calendar.Day, files map[string]string) {
	g.refused = append(g.refused, day.String())
	for digest, path := range files {
		if g.lacking[digest] == "" {
			g.lacking[digest] = path
		}
	}
}

// drop notes that a day loses a file with consent.
func (g *replaceGuard) drop(day calendar.Day, path string) {
	g.dropped[day] = append(g.dropped[day], path)
}

func (g *replaceGuard) droppedByDay() []Dropped {
	var all []Dropped
	for _, day := range slices.Sorted(maps.Keys(g.dropped)) {
		all = append(all, Dropped{Day: day.String(), Files: SortedOnce(g.dropped[day])})
	}
	return all
}

// refusal advises --replace only where all that it would drop could be read again.
func (g *replaceGuard) refusal() error {
	if len(g.refused) == 0 {
		return nil
	}
	var paths, gone []string
	for digest, path := range g.lacking {
		paths = append(paths, path)
		if g.isGone(digest) {
			gone = append(gone, path)
		}
	}
	text := fmt.Sprintf("the final numbers of %s were computed from files that this run was not given, or that "+
		"have changed other than by appending: %s. Nothing was published. ", Listed(g.refused, 10), Listed(paths, 3))
	switch {
	case len(gone) > 0:
		text += fmt.Sprintf("Restore %s, or say with --input where to find them. "+
			"Their events are in no other place, and --replace would drop them from the numbers", Listed(gone, 3))
	case len(g.pruned) > 0:
		text += fmt.Sprintf("Add them with --input. To drop what only they held, give --replace a range of just "+
			"those days: without one it could also drop the pruned %s", slices.Min(g.pruned))
	default:
		text += "Add them with --input, or pass --replace to drop what only they held"
	}
	return errors.New(text)
}
