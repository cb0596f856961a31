package local

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/decimal"
	"tallyline/schemas/measure"
	"tallyline/schemas/tables"
)

// A folder without a list does not say which files it should have. Its rows say much of that: a
// run's counts, the days that it read and the months that it closed all imply other rows. A file
// that is lost by such evidence gets an entry in the list, and is then refused like any other.

// lostEntry stands for a file of a table whose name is not known.
func lostEntry(table, evidence string) entry {
	return entry{Table: table, Name: "lost", Checksum: unreadable, Evidence: evidence}
}

func lostOnDay(table string, day calendar.Day, evidence string) entry {
	e := lostEntry(table, evidence)
	e.Name += "-" + day.String()
	e.FirstDay, e.LastDay = day, day
	return e
}

// addLost adds an entry for each loss that shows in the listed files. It draws no conclusion from a
// table with a file that cannot be read, since that is refused anyway.
func (l *list) addLost(dir string) error {
	isLive := filepath.Base(dir) == liveFolder
	if !isLive {
		l.Files = append(l.Files, folderFiles{dir: dir, files: l.Files}.impliedByRun()...)
	}
	folders, err := foldersIn(dir)
	if err != nil {
		return err
	}
	for _, table := range folders {
		// A stream makes a folder just before its first file. Reconcile shows the loss of fast numbers.
		mayBeEmpty := expires(table) || isLive && isUnbilled(table)
		if !mayBeEmpty && !hasTable(l.Files, table) {
			l.Files = append(l.Files, lostEntry(table, "the folder is empty"))
		}
	}
	return nil
}

func hasTable(files []entry, table string) bool {
	return slices.ContainsFunc(files, func(e entry) bool { return e.Table == table })
}

// folderFiles is the files that one folder still has.
type folderFiles struct {
	dir   string
	files []entry
}

func (f folderFiles) has(table string) bool { return hasTable(f.files, table) }

// eachRow visits the rows that a folder has of a table. It reports whether all could be read.
func eachRow[R any](f folderFiles, table string, visit func(*R)) bool {
	for _, e := range f.files {
		if e.Table != table {
			continue
		}
		err := withoutPanic(func() error {
			return rowfile.Each(e.pathIn(f.dir), func(rows []R) error {
				for i := range rows {
					visit(&rows[i])
				}
				return nil
			})
		})
		if err != nil {
			return false
		}
	}
	return true
}

// impliedByRun returns what a commit lacks by the record of its run.
func (f folderFiles) impliedByRun() []entry {
	if !f.has(tables.RunLog.Name) {
		return []entry{lostEntry(tables.RunLog.Name, "every commit records its run")}
	}
	var run tables.Run
	readable := eachRow(f, tables.RunLog.Name, func(row *tables.Run) {
		if row.RunID == runOf(filepath.Base(f.dir)) {
			run = *row
		}
	})
	if !readable {
		return nil
	}
	var lost []entry
	for _, table := range tablesWrittenBy(&run) {
		if !f.has(table) {
			lost = append(lost, lostEntry(table, "its run wrote rows of this table"))
		}
	}
	switch {
	case run.Kind == tables.Backfill && run.State != tables.Failed:
		lost = append(lost, f.lostUsage(&run)...)
	case run.Kind == tables.Close && !f.has(tables.StatementRows.Name) && f.closedPricedUsage():
		lost = append(lost, lostEntry(tables.StatementRows.Name, "its month had usage with a price"))
	}
	return lost
}

// tablesWrittenBy returns those in which a run's commit is sure to have rows.
func tablesWrittenBy(run *tables.Run) []string {
	published := run.State == tables.Published
	backfill := run.Kind == tables.Backfill && run.State != tables.Failed
	settle := run.Kind == tables.Settle && published
	counted := run.Counted > 0
	written := map[string]bool{
		tables.Sources.Name:      backfill && run.Read > 0,
		tables.DaySources.Name:   backfill && counted,
		tables.Claims.Name:       backfill && published && (counted || run.Note != nil),
		tables.DraftClaims.Name:  backfill && !published && counted,
		tables.RejectRows.Name:   backfill && run.Rejected > 0,
		tables.Closings.Name:     run.Kind == tables.Close && published,
		tables.DocumentRows.Name: settle && counted,
	}
	maps.DeleteFunc(written, func(_ string, sure bool) bool { return !sure })
	return slices.Sorted(maps.Keys(written))
}

// countedRow is the columns of a row of usage that say how much it stands for.
type countedRow struct {
	Meter       string        `parquet:"meter"`
	Aggregation string        `parquet:"aggregation"`
	Day         calendar.Day  `parquet:"day,date"`
	Value       tables.Number `parquet:"value,decimal(18:38)"`
	Events      int64         `parquet:"events"`
}

// datedRow is a row of any table that has a day.
type datedRow struct {
	Day calendar.Day `parquet:"day,date"`
}

// usageTotals sums up the final rows of a commit.
type usageTotals struct {
	events map[meterDay]int64
	// members is how many distinct values the rows of each day stand for.
	members map[calendar.Day]int64
}

func (f folderFiles) usageTotals() (totals usageTotals, readable bool) {
	totals = usageTotals{events: map[meterDay]int64{}, members: map[calendar.Day]int64{}}
	readable = eachRow(f, tables.FinalRows.Name, func(row *countedRow) {
		totals.events[meterDay{row.Meter, row.Day}] += row.Events
		aggregation := measure.Named(row.Aggregation)
		if aggregation != nil && aggregation.Distinct() && row.Value != nil {
			members, _, _ := decimal.FromBytes(row.Value[:]).Split() // a count is whole and small
			totals.members[row.Day] += members
		}
	})
	return totals, readable
}

// countedEvents bounds the number of events behind the rows. Meters of one event type may or may not
// have counted the same events.
func (t usageTotals) countedEvents(eventTypes map[string]string) (atLeast, atMost int64) {
	type typeDay struct {
		eventType string
		day       calendar.Day
	}
	largest := map[typeDay]int64{}
	for key, events := range t.events {
		ofType := typeDay{eventTypes[key.meter], key.day}
		largest[ofType] = max(largest[ofType], events)
		atMost += events
	}
	for _, events := range largest {
		atLeast += events
	}
	return atLeast, atMost
}

// eventTypesOf returns the event type of each of a run's meters.
func eventTypesOf(run *tables.Run) map[string]string {
	var stored struct {
		Meters []struct{ Slug, EventType string }
	}
	_ = json.Unmarshal([]byte(run.Config), &stored) // without it, all count as one type, which is safe
	eventTypes := map[string]string{}
	for _, meter := range stored.Meters {
		eventTypes[meter.Slug] = meter.EventType
	}
	return eventTypes
}

// rowsByDay counts the rows of a table.
func (f folderFiles) rowsByDay(table string) (rows map[calendar.Day]int64, readable bool) {
	rows = map[calendar.Day]int64{}
	readable = eachRow(f, table, func(row *datedRow) { rows[row.Day]++ })
	return rows, readable
}

// lostUsage compares a backfill's rows with its counts. It returns an entry for each day that may
// have lost rows, so that computing those days again repairs all.
func (f folderFiles) lostUsage(run *tables.Run) []entry {
	totals, usageReadable := f.usageTotals()
	members, membersReadable := f.rowsByDay(tables.FinalMembers.Name)
	sources, sourcesReadable := f.rowsByDay(tables.DaySources.Name)
	if !usageReadable || !sourcesReadable {
		return nil
	}
	hasRows := map[calendar.Day]bool{}
	for key := range totals.events {
		hasRows[key.day] = true
	}
	atLeast, atMost := totals.countedEvents(eventTypesOf(run))
	var lost []entry
	for _, day := range slices.Sorted(maps.Keys(sources)) {
		table, evidence := tables.FinalRows.Name, ""
		switch {
		case atMost < run.Counted:
			evidence = fmt.Sprintf("its run counted %d events, but the rows hold %d", run.Counted, atMost)
		case atLeast < run.Counted && !hasRows[day]:
			evidence = fmt.Sprintf("its run read records of %s, which has no rows", day)
		case !membersReadable || members[day] == totals.members[day]:
			continue
		default:
			evidence = fmt.Sprintf("%s has %d distinct values, but its rows count %d",
				day, members[day], totals.members[day])
			if members[day] < totals.members[day] {
				table = tables.FinalMembers.Name
			}
		}
		lost = append(lost, lostOnDay(table, day, evidence))
	}
	return lost
}

// closedPricedUsage reports whether a close had usage to write a line for.
func (f folderFiles) closedPricedUsage() bool {
	var closing tables.Closing
	eachRow(f, tables.Closings.Name, func(row *tables.Closing) {
		if closing.Period == "" { // the month that it closed comes before those that it adjusted
			closing = *row
		}
	})
	prices, _ := closing.PriceList() // without a readable closing there are none
	priced := map[string]bool{}
	for _, price := range prices {
		priced[price.Meter] = true
	}
	commits := otherCommits(f.dir)
	var claims []tables.Claim
	for _, commit := range commits {
		eachRow(commit, tables.Claims.Name, func(claim *tables.Claim) {
			billed := priced[claim.Meter] && claim.Day.Period() == closing.Period
			if billed && claim.Kind == tables.Backfill && claim.Revision < closing.Revision {
				claims = append(claims, *claim)
			}
		})
	}
	claims = tables.CurrentClaims(claims)
	return slices.ContainsFunc(commits, func(commit folderFiles) bool { return commit.hasUsageUnder(claims) })
}

// otherCommits returns the commits that are beside a commit, as far as they can be listed.
func otherCommits(dir string) []folderFiles {
	names, _ := foldersIn(filepath.Dir(dir)) // whoever lists the commits reports a failure
	var commits []folderFiles
	for _, name := range names {
		other := filepath.Join(filepath.Dir(dir), name)
		if listed, err := lookInto(other); err == nil && other != dir {
			commits = append(commits, folderFiles{dir: other, files: listed.Files})
		}
	}
	return commits
}

// hasUsageUnder reports whether any of some claims covers a final row of the commit.
func (f folderFiles) hasUsageUnder(claims []tables.Claim) bool {
	own := slices.DeleteFunc(slices.Clone(claims), func(claim tables.Claim) bool {
		return claim.RunID != runOf(filepath.Base(f.dir))
	})
	if len(own) == 0 {
		return false
	}
	covered := false
	eachRow(f, tables.FinalRows.Name, func(row *tables.Usage) {
		covered = covered || slices.ContainsFunc(own, func(claim tables.Claim) bool {
			return claim.Meter == row.Meter && claim.From <= row.WindowStart && row.WindowStart < claim.To
		})
	})
	return covered
}

// missingRevisions returns a fault for each backfill or settle that the names of commits show to be
// lost. Each run has the next revision of its kind, and a close has that of the next backfill.
func missingRevisions(dir string, commits []string) []*warehouse.Fault {
	present := map[string]map[int64]bool{tables.Backfill: {}, tables.Settle: {}}
	newest := map[string]int64{}
	for _, name := range commits {
		kind, revision := tables.ParseRunID(name)
		if kind == tables.Close {
			kind, revision = tables.Backfill, revision-1
		} else if present[kind] != nil {
			present[kind][revision] = true
		}
		newest[kind] = max(newest[kind], revision)
	}
	var faults []*warehouse.Fault
	for _, kind := range slices.Sorted(maps.Keys(present)) {
		for revision := int64(1); revision <= newest[kind]; revision++ {
			if !present[kind][revision] {
				faults = append(faults, missingCommit(dir, fmt.Sprintf("%s-%06d-*", kind, revision)))
			}
		}
	}
	return faults
}
