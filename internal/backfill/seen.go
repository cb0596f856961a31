package backfill

import (
	"cmp"
	"math"
	"slices"

	"tallyline/internal/claims"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
)

// seenRecords knows how much of each of a reading's files the current final numbers of each day
// account for. That is all of it, none, or what it held before it grew. A file is known by its
// position among the inputs.
//
// Day zero is that of voids which name none. It has seen all that any published backfill has read.
type seenRecords struct {
	inputs  []files.File
	sources []tables.Source
	files   map[string]uint32 // by digest
	hints   files.Hints

	versions claims.Versions
	finished map[string]bool
	saw      map[calendar.Day][]map[string]bool // the digests that each of a day's runs had

	lastRecords map[files.Prefix]int64 // caches upTo
}

// wholeFile is the size of a prefix, and the position in it, that stands for all of a file.
const wholeFile = math.MaxInt64

func newSeenRecords(
	request *claims.Backfill, past *history, inputs []files.File, sources []tables.Source, hints files.Hints,
) *seenRecords {
	s := &seenRecords{
		inputs:      inputs,
		sources:     sources,
		files:       map[string]uint32{},
		hints:       hints,
		versions:    request.Versions,
		finished:    past.finished,
		saw:         claims.SeenByDay(request.Before, request.Config.Slugs()),
		lastRecords: map[files.Prefix]int64{},
	}
	for file, source := range sources {
		s.files[source.Digest] = uint32(file)
	}
	s.saw[0] = []map[string]bool{past.read}
	return s
}

func (s *seenRecords) isNew(file uint32) bool { return !s.finished[s.sources[file].Digest] }

func (s *seenRecords) anyOf(file uint32, day calendar.Day) bool { return s.bytesOf(file, day) > 0 }

func (s *seenRecords) allOf(file uint32, day calendar.Day) bool {
	return s.bytesOf(file, day) == wholeFile
}

// bytesOf returns how much of a file all of a day's runs have seen.
func (s *seenRecords) bytesOf(file uint32, day calendar.Day) int64 {
	if len(s.saw[day]) == 0 {
		return 0
	}
	digest := s.sources[file].Digest
	versions := append(s.versions.Before(digest), files.Prefix{Digest: digest, Size: wholeFile})
	least := int64(wholeFile)
	for _, saw := range s.saw[day] {
		var size int64
		for _, version := range versions {
			if saw[version.Digest] {
				size = max(size, version.Size)
			}
		}
		least = min(least, size)
	}
	return least
}

// upTo returns the position of the last record of a file that a day has seen.
func (s *seenRecords) upTo(file uint32, day calendar.Day) (int64, error) {
	size := s.bytesOf(file, day)
	if size == 0 || size == wholeFile {
		return size, nil
	}
	prefix := files.Prefix{Digest: s.sources[file].Digest, Size: size}
	if last, known := s.lastRecords[prefix]; known {
		return last, nil
	}
	last, err := files.LastRecordWithin(s.inputs[file].Path, s.hints, size)
	s.lastRecords[prefix] = last
	return last, err
}

// all lists upTo for each file and day that has seen any of it.
func (s *seenRecords) all() ([]job.Seen, error) {
	var all []job.Seen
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
