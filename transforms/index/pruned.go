package index

import (
	"encoding/binary"
	"slices"
	"time"

	"tallyline/io/archive"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
)

// OfPruned returns the entry that a deleted file has left in an archive, or nil.
func OfPruned(c *config.Config, a *archive.Archive, path string) *Entry {
	e, err := load(a.IndexPath(c.Reading(), path))
	if err != nil || !e.intact() {
		return nil
	}
	return e
}

// Repeated returns the identities of some files that pruned ones may hold too, and the arrivals at
// which a delivery is within the horizon of those.
func Repeated(given, pruned []*Entry, horizon time.Duration) ([]uint64, calendar.Span, error) {
	entries := slices.Concat(given, pruned)
	sharing, err := Sharing(entries, func(p Place) bool { return p.File < len(given) }, horizon)
	if err != nil || len(sharing) == 0 {
		return nil, calendar.Span{}, err
	}
	var theirs, buffer []byte
	var arrivals []calendar.Span
	for _, p := range sharing {
		e := entries[p.File]
		buffer, err = e.fingerprints(buffer, p.Group, 0, e.Groups[p.Group].Count)
		if err != nil {
			return nil, calendar.Span{}, err
		}
		theirs = append(theirs, buffer...)
		near := calendar.Span{From: e.Arrivals.From - int64(horizon), To: e.Arrivals.To + int64(horizon)}
		arrivals = append(arrivals, near)
	}
	identities, err := within(NewSet(theirs), given)
	return identities, calendar.Union(arrivals...).Hull(), err
}

// within returns the fingerprints of some entries that a set holds.
func within(set *Set, entries []*Entry) (identities []uint64, err error) {
	var buffer []byte
	for _, e := range entries {
		for group := range e.Groups {
			buffer, err = e.fingerprints(buffer, group, 0, e.Groups[group].Count)
			if err != nil {
				return nil, err
			}
			for half := range slices.Chunk(buffer, 8) {
				if set.HoldsAny(half) {
					identities = append(identities, binary.LittleEndian.Uint64(half))
				}
			}
		}
	}
	return identities, nil
}

// PrunedBefore returns a time before which all events of an archive's pruned files occurred. It is
// zero if none are pruned.
func PrunedBefore(c *config.Config, a *archive.Archive) (int64, error) {
	last, err := a.LastPrunedDay()
	if last == nil || err != nil {
		return 0, err
	}
	// An event may occur up to a day after it arrives. Only the index can show that none did.
	end := last.End.UnixNano()
	latest := end + int64(24*time.Hour)
	if len(last.Files) == 0 {
		return latest, nil
	}
	for _, path := range last.Files {
		e, err := load(a.IndexPath(c.Reading(), path))
		if err != nil {
			return latest, nil
		}
		for _, group := range e.Groups {
			end = max(end, c.Calendar().Span(group.Day).To)
		}
	}
	return end, nil
}
