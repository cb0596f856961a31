package backfill

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"tallyline/internal/claims"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// Numbers whose files no longer exist cannot be computed again. A backfill finds out from a first
// reading which records would change them, and then reads again and sets those aside as rejects.

// holds is the identities that such numbers may hold.
type holds map[uint64]job.Held

// add widens the hold on an identity.
func (h holds) add(identity uint64, arrivals calendar.Span) {
	held := h[identity]
	held.Identity = int64(identity)
	held.Arrivals = calendar.Union(held.Arrivals, arrivals).Hull()
	h[identity] = held
}

// addRelatives holds the identities that the run shares with files which it cannot find.
func (h holds) addRelatives(lost []relative) {
	for _, file := range lost {
		for _, block := range file.shared {
			for _, identity := range block.identities {
				h.add(identity, block.arrivals)
			}
		}
	}
}

// addCorrections holds those that would change a kept day from outside it. The warehouse keeps no
// identities of an archive, so if that lacks files, any new amend with no original might.
func (h holds) addCorrections(all []tally.Correction, plan *claims.Plan, seen *seenRecords, lacksArchive bool) {
	for _, c := range all {
		switch {
		case c.Void != nil:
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

// lacksArchive reports whether some final numbers come from files of an archive that were not given.
func lacksArchive(b *claims.Backfill) bool {
	runs := b.Before.LatestRuns()
	return slices.ContainsFunc(lacking(b.Before, b), func(source tables.DaySource) bool {
		return runs[source.RunID].ArchiveThrough != nil
	})
}

// sameRules reports whether two readings of the same files set the same aside. Holds only accumulate.
func sameRules(a, b *job.Aside) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.Equal(a.Windows, b.Windows) && len(a.Held) == len(b.Held)
}

// asideFor returns what a backfill has to set aside, or nil.
func asideFor(
	b *claims.Backfill, plan *claims.Plan, held holds, waiting waitingRecords, seen *seenRecords,
) (*job.Aside, error) {
	aside := &job.Aside{}
	for day, windows := range plan.Kept {
		for digest := range b.Needs(day) {
			if file, read := seen.files[digest]; read && !seen.allOf(file, day) {
				aside.Windows = calendar.Union(slices.Concat(aside.Windows, windows)...)
			}
		}
	}
	if len(aside.Windows) == 0 && len(held) == 0 {
		return nil, nil
	}
	for _, identity := range slices.Sorted(maps.Keys(held)) {
		hold := held[identity]
		hold.Again = slices.Concat(hold.Again, waiting[identity])
		aside.Held = append(aside.Held, hold)
	}
	var err error
	aside.Types, err = meteredTypes(b)
	if err != nil {
		return nil, err
	}
	aside.Seen, err = seen.all()
	return aside, err
}

// meteredTypes returns the event types of the config's meters, and of those behind final numbers.
func meteredTypes(b *claims.Backfill) ([]string, error) {
	book := claims.Current(tables.Backfill, b.Before.Claims)
	configs, err := claims.ConfigsOf(b.Run, b.Before).Behind(book, func(*tables.Claim) bool { return true })
	var types []string
	for _, c := range append(configs, b.Config) {
		for i := range c.Meters {
			types = append(types, c.Meters[i].EventType)
		}
	}
	slices.Sort(types)
	return slices.Compact(types), err
}

// seenRecords knows how much of a backfill's files the current final numbers account for. Its day
// zero, that of voids which name none, has seen all that any published backfill has read.
type seenRecords struct {
	inputs   []files.File
	sources  []tables.Source
	files    map[string]uint32 // by digest
	versions claims.Versions
	hints    files.Hints
	settled  map[string]bool                    // the digests that digestsFinished returns
	saw      map[calendar.Day][]map[string]bool // the digests that each of a day's runs had
	lasts    map[files.Prefix]int64
}

func newSeenRecords(
	b *claims.Backfill, inputs []files.File, sources, published []tables.Source, hints files.Hints,
) *seenRecords {
	s := &seenRecords{
		inputs: inputs, sources: sources, versions: b.Versions, hints: hints,
		files: map[string]uint32{}, settled: digestsFinished(b.Before), lasts: map[files.Prefix]int64{},
		saw: claims.SeenByDay(b.Before, b.Config.Slugs()),
	}
	for i, source := range sources {
		s.files[source.Digest] = uint32(i)
	}
	read := map[string]bool{}
	for _, source := range published {
		read[source.Digest] = true
	}
	s.saw[0] = []map[string]bool{read}
	return s
}

func (s *seenRecords) isNew(file uint32) bool { return !s.settled[s.sources[file].Digest] }

// whole is the size of a prefix, and the position in it, that stands for all of a file.
const whole = math.MaxInt64

// bytesOf returns how much of a file all of a day's runs have seen.
func (s *seenRecords) bytesOf(file uint32, day calendar.Day) int64 {
	digest := s.sources[file].Digest
	versions := append(s.versions.Before(digest), files.Prefix{Digest: digest, Size: whole})
	var sizes []int64
	for _, saw := range s.saw[day] {
		var size int64
		for _, version := range versions {
			if saw[version.Digest] {
				size = max(size, version.Size)
			}
		}
		sizes = append(sizes, size)
	}
	if len(sizes) == 0 {
		return 0
	}
	return slices.Min(sizes)
}

func (s *seenRecords) anyOf(file uint32, day calendar.Day) bool { return s.bytesOf(file, day) > 0 }

func (s *seenRecords) allOf(file uint32, day calendar.Day) bool { return s.bytesOf(file, day) == whole }

// upTo returns the position of the last record of a file that a day has seen.
func (s *seenRecords) upTo(file uint32, day calendar.Day) (int64, error) {
	size := s.bytesOf(file, day)
	if size == 0 || size == whole {
		return size, nil
	}
	prefix := files.Prefix{Digest: s.sources[file].Digest, Size: size}
	if last, known := s.lasts[prefix]; known {
		return last, nil
	}
	last, err := files.LastRecordWithin(s.inputs[file].Path, s.hints, size)
	s.lasts[prefix] = last
	return last, err
}

func (s *seenRecords) all() (all []job.Seen, err error) {
	for day := range s.saw {
		for file := range s.sources {
			upTo, err := s.upTo(uint32(file), day)
			if err != nil {
				return nil, err
			}
			if upTo > 0 {
				all = append(all, job.Seen{File: int64(file), Day: day, UpTo: upTo})
			}
		}
	}
	slices.SortFunc(all, func(a, b job.Seen) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Day, b.Day))
	})
	return all, nil
}
