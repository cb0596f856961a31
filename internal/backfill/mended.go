package backfill

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/blob"
	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// A reject goes when it is counted. The view sees that for itself where the same content is read
// again, or where a file's numbers are replaced. A backfill adds what only it can know: which files
// it left partly uncounted, and which rejects of other files it counted.

// noteMended adds both to what the run will publish. With replace, a file that takes another's
// place also drops the rejects that it does not mend.
func noteMended(ctx context.Context, r *run.Run, plan *claims.Plan, replace bool) error {
	m := mender{
		report:  r.Report,
		sources: plan.Catalog.Sources,
		counted: countedDays(r.Config.Calendar(), r.Report, plan, r.Before.Claims),
		replace: replace,
	}
	m.markPartial()
	if !slices.ContainsFunc(r.Before.Runs, func(run tables.Run) bool { return run.Rejected > 0 }) {
		return nil
	}
	standing, err := standingRejects(ctx, r.Setup)
	if err != nil {
		return err
	}
	mended, err := m.mended(standing, publishedSourcesOf(r))
	if err != nil {
		return err
	}
	if len(mended) == 0 {
		return nil
	}
	rows := make([]tables.Mended, len(mended))
	for i, reject := range mended {
		rows[i] = tables.Mended{RunID: r.Row.RunID, Digest: reject.digest, Position: reject.position}
	}
	path, err := rowfile.Write(r.Job.Output, tables.MendedRejects, rows)
	r.Report.Outputs = append(r.Report.Outputs, tally.Output{Table: tables.MendedRejects.Name, Path: path})
	return err
}

// countedDays returns the days of the report whose records are all in final numbers after the run.
func countedDays(
	days calendar.Calendar, report *tally.Report, plan *claims.Plan, before []tables.Claim,
) map[calendar.Day]bool {
	covered := map[calendar.Day][]calendar.Span{}
	for _, claim := range claims.Current(tables.Backfill, before).All() {
		covered[claim.Day] = append(covered[claim.Day], claim.Span())
	}
	counted := map[calendar.Day]bool{}
	for day, found := range report.Days {
		published := plan.Days[day]
		left := calendar.Spans{days.Span(day)}.Without(calendar.Union(append(covered[day], published)...))
		counted[day] = len(left) == 0 || !published.Empty() && found.Counts.OutOfRange == 0
	}
	for _, day := range plan.Stale {
		counted[day] = false
	}
	for _, claim := range plan.Frozen {
		counted[claim.Day] = false
	}
	return counted
}

// standingReject is a reject of a file of usage that no run has counted.
type standingReject struct {
	digest, path, position string
	identity               string       // empty if it was unreadable
	day                    calendar.Day // zero if it was unreadable
	// fileCounts says that other records of its file are in final numbers.
	fileCounts bool
}

const standingSQL = `SELECT digest, path, position, identity, window_start, is_used
FROM (%s) AS standing WHERE run_id NOT LIKE 'settle%%'`

func standingRejects(ctx context.Context, s run.Setup) ([]standingReject, error) {
	reader, err := s.Warehouse.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	templates, err := tables.Templates(reader.Dialect(), 0)
	if err != nil {
		return nil, err
	}
	var ofFiles strings.Builder
	if err := templates.ExecuteTemplate(&ofFiles, "file rejects", nil); err != nil {
		return nil, err
	}
	var standing []standingReject
	days := s.Config.Calendar()
	err = warehouse.Each(ctx, reader, fmt.Sprintf(standingSQL, &ofFiles), func(row []warehouse.Cell) error {
		reject := standingReject{
			digest: row[0].Text, path: row[1].Text, position: row[2].Text,
			identity: row[3].Text, fileCounts: row[5].Text == "true",
		}
		if row[4].Text != "" {
			window, err := time.Parse(time.RFC3339, row[4].Text)
			if err != nil {
				return err
			}
			reject.day = days.Day(window.UnixNano())
		}
		standing = append(standing, reject)
		return nil
	})
	return standing, err
}

// mender finds standing rejects among what a backfill counted.
type mender struct {
	report  *tally.Report
	sources []tables.Source // by the index of the file
	counted map[calendar.Day]bool
	replace bool
}

func (m *mender) markPartial() {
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

// mended returns the rejects that go.
func (m *mender) mended(standing []standingReject, earlier []tables.Source) ([]standingReject, error) {
	identified, err := m.byIdentity(standing)
	if err != nil {
		return nil, err
	}
	gone := map[standingReject]bool{}
	placed, unmended := m.byPlace(standing, earlier)
	for _, reject := range slices.Concat(identified, placed, m.byGrowth(standing, earlier)) {
		gone[reject] = true
	}
	var dropped []string
	for _, reject := range unmended {
		if !gone[reject] {
			if m.replace {
				gone[reject] = true
			}
			dropped = append(dropped, reject.path+", "+reject.position)
		}
	}
	if len(dropped) > 0 && !m.replace {
		notice.Printf("Nothing shows whether the files that replaced theirs have mended these rejects: %s. "+
			"If so, drop them with --replace and a range.", claims.Listed(dropped, 3))
	} else if len(dropped) > 0 {
		notice.Printf("Dropping the rejects that their replaced files no longer hold: %s.", claims.Listed(dropped, 3))
	}
	return slices.Collect(maps.Keys(gone)), nil
}

// byIdentity returns the rejects whose identity another file has, on a counted day or in a correction.
func (m *mender) byIdentity(standing []standingReject) ([]standingReject, error) {
	wanted := map[uint64][]standingReject{}
	for _, reject := range standing {
		if reject.identity == "" {
			continue
		}
		half, err := strconv.ParseUint(reject.identity, 16, 64)
		if err != nil {
			return nil, err
		}
		wanted[half] = append(wanted[half], reject)
	}
	if len(wanted) == 0 {
		return nil, nil
	}
	digests := map[string]string{}
	for _, source := range m.sources {
		digests[source.Source] = source.Digest
	}
	var mended []standingReject
	err := m.eachCountedIdentity(func(source string, half uint64) {
		for _, reject := range wanted[half] {
			if reject.digest != digests[source] {
				mended = append(mended, reject)
			}
		}
	})
	return mended, err
}

func (m *mender) eachCountedIdentity(visit func(source string, half uint64)) error {
	visitBlocks := func(blocks []tables.Identities) error {
		for _, block := range blocks {
			halves, err := base64.StdEncoding.DecodeString(block.Halves)
			if err != nil {
				return err
			}
			for half := range slices.Chunk(halves, 8) {
				visit(block.Source, binary.LittleEndian.Uint64(half))
			}
		}
		return nil
	}
	for _, output := range m.report.Outputs {
		if output.Table != tables.IdentityBlocks.Name || output.Day != 0 && !m.counted[output.Day] {
			continue
		}
		if err := rowfile.Each(output.Path, visitBlocks); err != nil {
			return err
		}
	}
	return nil
}

// byGrowth returns the rejects of files that have grown since. The run has read them again, and
// lists anew those that it still rejects.
func (m *mender) byGrowth(standing []standingReject, earlier []tables.Source) []standingReject {
	versions := claims.VersionsOf(slices.Concat(earlier, m.sources))
	outgrown := map[string]bool{}
	for _, source := range m.sources {
		if *source.Partial {
			continue
		}
		for _, beginning := range versions.Before(source.Digest) {
			outgrown[beginning.Digest] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(standing), func(r standingReject) bool { return !outgrown[r.digest] })
}

// byPlace returns the rejects without an identity whose file has given way to one that is counted
// for the first time. A file behind final numbers gives way only when those are replaced, since a
// path may be used again for each day's export. With replace, the file's other rejects are dropped.
func (m *mender) byPlace(standing []standingReject, earlier []tables.Source) (mended, dropped []standingReject) {
	given := map[string]bool{}
	known := map[string]bool{}
	for _, source := range earlier {
		known[source.Digest] = known[source.Digest] || source.Partial == nil || !*source.Partial
	}
	byName := map[string][]uint32{}
	for file, source := range m.sources {
		given[source.Digest] = true
		// With replace, the user may come back to a file to drop what it did not mend.
		if !*source.Partial && (m.replace || !known[source.Digest]) {
			name := filepath.Base(source.Path)
			byName[name] = append(byName[name], uint32(file))
		}
	}
	exists := map[string]bool{}
	for _, reject := range standing {
		namesakes := byName[filepath.Base(reject.path)]
		if given[reject.digest] || reject.fileCounts || len(namesakes) == 0 {
			continue
		}
		if _, looked := exists[reject.path]; !looked {
			exists[reject.path] = blob.Exists(reject.path)
		}
		successors := slices.DeleteFunc(slices.Clone(namesakes), func(file uint32) bool {
			return exists[reject.path] && m.sources[file].Path != reject.path
		})
		if slices.ContainsFunc(successors, func(file uint32) bool { return m.mayHold(file, reject) }) {
			mended = append(mended, reject)
		} else if len(successors) > 0 && (m.replace || reject.identity == "" && reject.day == 0) {
			dropped = append(dropped, reject)
		}
	}
	return mended, dropped
}

// mayHold reports whether nothing that is known of a reject shows that a file lacks it.
func (m *mender) mayHold(file uint32, reject standingReject) bool {
	if reject.identity != "" { // which byIdentity would have found
		return false
	}
	found := m.report.Days[reject.day]
	return reject.day != 0 && found != nil && found.Files[file]
}
