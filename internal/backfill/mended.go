package backfill

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/blob"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/index"
)

// A reject goes when it is counted. The view sees that for itself where the same content is read
// again, or where a file's numbers are replaced. A backfill adds what only it can know: which files
// it left partly uncounted, and which rejects of other files it counted.

// stageMended adds both to what the run will publish. With replace, a file that takes another's
// place also drops the rejects that it does not mend.
func stageMended(ctx context.Context, r *run.Run, computed *result, replace bool) error {
	days := r.Config.Calendar()
	m := mendedFinder{
		report:  r.Report,
		sources: computed.sources,
		earlier: computed.history.readings,
		counted: countedDays(days, r.Report, computed.plan, computed.history.final.Windows()),
		replace: replace,
		goes:    map[*standingReject]bool{},
	}
	m.markPartialFiles()
	if !slices.ContainsFunc(r.Before.Runs, func(earlier tables.Run) bool { return earlier.Rejected > 0 }) {
		return nil
	}
	standing, err := standingRejects(ctx, r.Warehouse, days)
	if err != nil {
		return err
	}
	if err := m.findByIdentity(standing); err != nil {
		return err
	}
	m.findByGrowth(standing)
	m.findByPlace(standing)

	var rows []tables.Mended
	for reject := range m.goes {
		rows = append(rows, tables.Mended{RunID: r.Row.RunID, Digest: reject.digest, Position: reject.position})
	}
	return addOutput(r, tables.MendedRejects, rows)
}

// countedDays returns the days of the report whose records are all in final numbers after the run.
func countedDays(
	days calendar.Calendar, report *tally.Report, plan *claims.Plan, final calendar.Spans,
) map[calendar.Day]bool {
	counted := map[calendar.Day]bool{}
	for day, found := range report.Days {
		published := plan.Days[day]
		isAllFinal := len(days.Span(day).Without(published).Without(final)) == 0
		counted[day] = isAllFinal || !published.Empty() && found.Counts.OutOfRange == 0
	}
	for _, day := range plan.Stale {
		counted[day] = false
	}
	for _, claim := range plan.Frozen {
		counted[claim.Day] = false
	}
	return counted
}

// mendedFinder finds standing rejects among what a backfill counted.
type mendedFinder struct {
	report  *tally.Report
	sources []tables.Source // the run's, by the position of the file
	earlier []tables.Source // those of published backfills
	counted map[calendar.Day]bool
	replace bool

	goes map[*standingReject]bool
}

func (m *mendedFinder) markPartialFiles() {
	for i := range m.sources {
		m.sources[i].Partial = new(false)
	}
	for day, found := range m.report.Days {
		for file := range found.Files {
			if !m.counted[day] {
				m.sources[file].Partial = new(true)
			}
		}
	}
}

// findByIdentity finds the rejects whose identity another file has, on a counted day or in a correction.
func (m *mendedFinder) findByIdentity(standing []*standingReject) error {
	byIdentity := map[uint64][]*standingReject{}
	for _, reject := range standing {
		if reject.identity != nil {
			byIdentity[*reject.identity] = append(byIdentity[*reject.identity], reject)
		}
	}
	if len(byIdentity) == 0 {
		return nil
	}
	matches, err := m.countedMatches(slices.Collect(maps.Keys(byIdentity)))
	digests := map[string]string{}
	for _, source := range m.sources {
		digests[source.Source] = source.Digest
	}
	for _, match := range matches {
		for _, identity := range match.Identities {
			for _, reject := range byIdentity[identity] {
				if reject.digest != digests[match.Source] {
					m.goes[reject] = true
				}
			}
		}
	}
	return err
}

func (m *mendedFinder) countedMatches(identities []uint64) (matches []index.Match, err error) {
	search := index.NewSearch([]*index.Group{index.NewGroup(identities)}, index.AnyAge)
	isCounted := func(day calendar.Day) bool { return day == 0 || m.counted[day] }
	err = index.EachStaged(m.report.Outputs, isCounted, func(group *index.Group) error {
		found, err := search.Matches([]*index.Group{group})
		matches = append(matches, found...)
		return err
	})
	return matches, err
}

// findByGrowth finds the rejects of files that have grown since. The run has read them again, and
// lists anew those that it still rejects.
func (m *mendedFinder) findByGrowth(standing []*standingReject) {
	versions := claims.VersionsOf(slices.Concat(m.earlier, m.sources))
	outgrown := map[string]bool{}
	for _, source := range m.sources {
		if *source.Partial {
			continue
		}
		for _, beginning := range versions.Before(source.Digest) {
			outgrown[beginning.Digest] = true
		}
	}
	for _, reject := range standing {
		if outgrown[reject.digest] {
			m.goes[reject] = true
		}
	}
}

// findByPlace finds the rejects that have a day but no identity, if a file with records of that day
// has taken the place of theirs. The other rejects of a replaced file go only with replace.
func (m *mendedFinder) findByPlace(standing []*standingReject) {
	places := m.newPlaces()
	var dropped, unknown []string
	for _, reject := range standing {
		if m.goes[reject] {
			continue
		}
		successors := places.successorsOf(reject)
		hasItsDay := func(file uint32) bool { return m.touches(file, reject.day) }
		name := reject.path + ", " + reject.position
		switch {
		case len(successors) == 0:
		case reject.identity == nil && slices.ContainsFunc(successors, hasItsDay):
			m.goes[reject] = true
		case m.replace:
			m.goes[reject] = true
			dropped = append(dropped, name)
		case reject.identity == nil && reject.day == 0:
			unknown = append(unknown, name)
		}
	}
	if len(dropped) > 0 {
		notice.Printf("Dropping the rejects that their replaced files no longer hold: %s.", claims.Listed(dropped, 3))
	}
	if len(unknown) > 0 {
		notice.Printf("Nothing shows whether the files that replaced theirs have mended these rejects: %s. "+
			"If so, drop them with --replace and a range.", claims.Listed(unknown, 3))
	}
}

func (m *mendedFinder) touches(file uint32, day calendar.Day) bool {
	found := m.report.Days[day]
	return day != 0 && found != nil && found.Files[file]
}

// places knows which of a run's files have taken the place of others. A file's place is its path or,
// if nothing is there any more, its name.
type places struct {
	sources []tables.Source
	given   map[string]bool     // their digests
	byName  map[string][]uint32 // those that may take a place
	exists  map[string]bool     // caches blob.Exists
}

// newPlaces takes the files that are wholly counted for the first time. With replace it takes any
// that is wholly counted, since the user may come back to a file to drop what it did not mend.
func (m *mendedFinder) newPlaces() places {
	countedBefore := map[string]bool{}
	for _, source := range m.earlier {
		if source.Partial == nil || !*source.Partial {
			countedBefore[source.Digest] = true
		}
	}
	p := places{sources: m.sources, given: map[string]bool{}, byName: map[string][]uint32{}, exists: map[string]bool{}}
	for file, source := range m.sources {
		p.given[source.Digest] = true
		if !*source.Partial && (m.replace || !countedBefore[source.Digest]) {
			name := filepath.Base(source.Path)
			p.byName[name] = append(p.byName[name], uint32(file))
		}
	}
	return p
}

// successorsOf returns the files in the place of a reject's. A file behind final numbers has none
// until those are replaced, since a path may be used again for each day's export.
func (p places) successorsOf(reject *standingReject) []uint32 {
	namesakes := p.byName[filepath.Base(reject.path)]
	if p.given[reject.digest] || reject.fileCounts || len(namesakes) == 0 {
		return nil
	}
	if _, looked := p.exists[reject.path]; !looked {
		p.exists[reject.path] = blob.Exists(reject.path)
	}
	return slices.DeleteFunc(slices.Clone(namesakes), func(file uint32) bool {
		return p.exists[reject.path] && p.sources[file].Path != reject.path
	})
}
