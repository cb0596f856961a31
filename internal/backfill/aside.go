package backfill

import (
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/index"
)

// Numbers whose files no longer exist cannot be computed again. A backfill finds out from a first
// reading which records would change them, and then reads again and sets those aside as rejects.

// prunedIdentities is those that such numbers may hold. It only grows.
type prunedIdentities map[uint64]job.PrunedIdentity

// add holds an identity: its corrections, and its originals with these arrivals too.
func (h prunedIdentities) add(identity uint64, arrivals calendar.Span) {
	held := h[identity]
	held.Identity = int64(identity)
	held.Arrivals = calendar.Union(held.Arrivals, arrivals).Hull()
	h[identity] = held
}

// addMatches holds the identities that the run shares with files which no longer exist.
func (h prunedIdentities) addMatches(matches []index.Match) {
	for _, match := range matches {
		for _, identity := range match.Identities {
			h.add(identity, match.Arrivals)
		}
	}
}

// addCorrections holds those that would change a kept day from outside it. The warehouse keeps no
// identities of an archive, so if that lacks files, any new amend without an original might.
func (h prunedIdentities) addCorrections(
	all []tally.Correction, plan *claims.Plan, seen *seenRecords, lacksArchive bool,
) {
	for _, c := range all {
		switch {
		case c.Void != nil: // it has met no event, and waits anyway
		case c.Target == 0 && lacksArchive && seen.isNew(c.File):
			h.add(c.Identity, calendar.Span{})
		case plan.Kept[c.Target] != nil:
			h.add(c.Identity, calendar.Span{})
			held := h[c.Identity]
			if !seen.anyOf(c.File, c.Target) && !slices.Contains(held.Again, c.Arrival) {
				held.Again = append(held.Again, c.Arrival)
				h[c.Identity] = held
			}
		}
	}
}

// setsSameAside compares the rules of two readings of the same files. Pruned identities only accumulate.
func setsSameAside(a, b *job.Aside) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.Equal(a.Windows, b.Windows) && len(a.Pruned) == len(b.Pruned)
}

// asideFor returns what a backfill has to set aside, or nil.
func asideFor(
	request *claims.Backfill, plan *claims.Plan, held prunedIdentities, waiting waitingRecords, seen *seenRecords,
) (aside *job.Aside, err error) {
	var windows []calendar.Span // the kept ones that unseen records touch
	for day, kept := range plan.Kept {
		for digest := range request.Needs[day] {
			if file, read := seen.files[digest]; read && !seen.allOf(file, day) {
				windows = append(windows, kept...)
				break
			}
		}
	}
	if len(windows) == 0 && len(held) == 0 {
		return nil, nil
	}
	aside = &job.Aside{Windows: calendar.Union(windows...)}
	for _, identity := range slices.Sorted(maps.Keys(held)) {
		one := held[identity]
		one.Again = slices.Concat(one.Again, waiting[identity])
		aside.Pruned = append(aside.Pruned, one)
	}
	if aside.Types, err = meteredTypes(request); err != nil {
		return nil, err
	}
	aside.Seen, err = seen.all()
	return aside, err
}

// meteredTypes returns the event types of the config's meters, and of those behind final numbers.
func meteredTypes(request *claims.Backfill) ([]string, error) {
	final := claims.Current(tables.Backfill, request.Before.Claims)
	anyClaim := func(*tables.Claim) bool { return true }
	configs, err := claims.ConfigsOf(request.Run, request.Before).Behind(final, anyClaim)
	var types []string
	for _, c := range append(configs, request.Config) {
		for i := range c.Meters {
			types = append(types, c.Meters[i].EventType)
		}
	}
	return claims.SortedOnce(types), err
}
