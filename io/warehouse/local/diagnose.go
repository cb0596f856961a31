package local

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

const (
	restoreAdvice  = "restore it from a copy, or build a new warehouse from the input"
	acceptAdvice   = "restore it from a copy, or run `tallyline verify --accept-loss` to go on without it"
	supersededNote = "its rows are not current, so only a comparison with its run, or a return to that, " +
		"needs it from a copy"
)

// diagnosis is what a damaged file means.
type diagnosis struct {
	warehouse.Fault
	file stored
	// recompute is the days whose backfill would supersede the file.
	recompute []calendar.Day
	// dispensable says that no bill changes if the file is given up.
	dispensable bool
}

// history is what a diagnosis needs to know of the runs.
type history struct {
	catalog *tables.Catalog
	// days has those on which each run has a current claim.
	days map[string][]calendar.Day
	// whole is false if the catalog is damaged too, so that no file is known to be superseded.
	whole bool
	// settlesLive says that a change stream has added rows, which its progress commits.
	settlesLive bool
}

func (f *Folder) historyOf(c *contents) (*history, error) {
	h := &history{whole: true}
	var err error
	h.catalog, err = rowfile.ReadCatalog(func(table string) ([]string, error) {
		if table != tables.RunLog.Name && table != tables.Claims.Name && table != tables.Sources.Name {
			return nil, nil
		}
		whole, damaged, err := f.check(c.of(table))
		h.whole = h.whole && !slices.ContainsFunc(damaged, func(file damagedFile) bool { return file.run != "" })
		return pathsOf(whole), err
	})
	if err != nil {
		return nil, err
	}
	h.whole = h.whole && len(c.faults) == 0
	h.days = claimedDays(h.catalog.Claims)
	h.settlesLive = slices.ContainsFunc(h.catalog.Runs, func(run tables.Run) bool {
		return run.Kind == tables.Settle && run.State == tables.Running
	})
	return h, nil
}

func pathsOf(files []stored) []string {
	paths := make([]string, len(files))
	for i := range files {
		paths[i] = files[i].path()
	}
	return paths
}

// claimedDays returns the days on which each run has a current claim, in order.
func claimedDays(all []tables.Claim) map[string][]calendar.Day {
	days := map[string][]calendar.Day{}
	var recounts []tables.Claim
	for _, claim := range tables.CurrentClaims(all) {
		switch {
		case claim.Span().Empty():
		case claim.Kind == tables.Recount:
			recounts = append(recounts, claim)
		default:
			days[claim.RunID] = append(days[claim.RunID], claim.Day)
		}
	}
	for _, claim := range recounts { // they matter only as long as the backfill that they repeat
		if slices.Contains(days[claim.Basis], claim.Day) {
			days[claim.RunID] = append(days[claim.RunID], claim.Day)
		}
	}
	for run := range days {
		slices.Sort(days[run])
		days[run] = slices.Compact(days[run])
	}
	return days
}

// readAgain reports whether a later backfill has published each file that a run read.
func (h *history) readAgain(runID string) bool {
	runs := h.catalog.LatestRuns()
	later := map[string]bool{}
	for _, source := range h.catalog.Sources {
		run := runs[source.RunID]
		if run.Kind == tables.Backfill && run.State == tables.Published && run.StartedAt > runs[runID].StartedAt {
			later[source.Digest] = true
		}
	}
	return !slices.ContainsFunc(h.catalog.Sources, func(source tables.Source) bool {
		return source.RunID == runID && !later[source.Digest]
	})
}

// diagnose checks some files. It says of each damaged one whether it matters, and how to repair it.
func (f *Folder) diagnose(c *contents, files []stored) (whole []stored, found []diagnosis, err error) {
	whole, damaged, err := f.check(files)
	if err != nil || len(damaged) == 0 {
		return whole, nil, err
	}
	h, err := f.historyOf(c)
	if err != nil {
		return nil, nil, err
	}
	for _, file := range damaged {
		found = append(found, h.diagnose(file, f.hasWholeSpare(file.stored)))
	}
	return whole, found, nil
}

func (h *history) diagnose(file damagedFile, hasWholeSpare bool) diagnosis {
	d := diagnosis{file: file.stored, Fault: warehouse.Fault{
		Path:     file.path(),
		Problem:  file.problem,
		Repair:   restoreAdvice,
		Table:    file.Table,
		RunID:    file.run,
		FirstDay: file.FirstDay,
		LastDay:  file.LastDay,
	}}
	if file.Evidence != "" {
		d.Path = filepath.Dir(d.Path)
	}
	days := slices.Clone(h.days[file.run])
	days = slices.DeleteFunc(days, func(day calendar.Day) bool { return !d.MayHold(day) })
	claimed := slices.Contains(tables.ByClaim(), file.Table)
	backfillRejects := file.Table == tables.RejectRows.Name && strings.HasPrefix(file.run, tables.Backfill)
	d.dispensable = h.canDoWithout(file.stored)
	switch {
	case !h.whole && (claimed || backfillRejects):
		d.Repair = "repair the warehouse's other faults first, which `tallyline verify` lists"
	case len(days) == 0 && (claimed || backfillRejects && h.readAgain(file.run)):
		d.Harmless = true
		d.dispensable = backfillRejects
		d.Repair = supersededNote
	case claimed && strings.HasPrefix(file.run, tables.Reconcile):
		d.Repair = "run `tallyline reconcile" + rangeOf(days) + "` again"
	case len(days) > 0 && (claimed || backfillRejects):
		d.Repair = "run `tallyline backfill" + rangeOf(days) + "` again with its input, or restore it from a copy"
		d.recompute = days
	case d.dispensable:
		d.Repair = acceptAdvice
	}
	// A backfill reads all lists of rejects while a record waits, even those that are not current.
	if backfillRejects && h.whole && d.Repair != acceptAdvice {
		d.Repair += "; if a backfill refuses because of it, run `tallyline verify --accept-loss` first"
	}
	if hasWholeSpare {
		d.Repair = "the next backfill, close or settle restores it from " + file.Name + spareExtension
		d.dispensable = false
	}
	return d
}

// canDoWithout reports whether no bill changes if a file is given up.
func (h *history) canDoWithout(file stored) bool {
	switch file.Table {
	case tables.Claims.Name:
		return file.run == ""
	case tables.ProgressLog.Name:
		return file.run == "" && h.whole && !h.settlesLive
	}
	return isUnbilled(file.Table)
}

// rangeOf spells the flags for some days, which are in order.
func rangeOf(days []calendar.Day) string {
	if len(days) == 1 {
		return " --day " + days[0].String()
	}
	return fmt.Sprintf(" --from %s --to %s", days[0], days[len(days)-1]+1)
}

// requireWhole fails at a damaged file. It returns the files, less any detail that has expired and gone.
func (f *Folder) requireWhole(files []stored) ([]stored, error) {
	whole, damaged, err := f.check(files)
	if err != nil || len(damaged) == 0 {
		return whole, err
	}
	found, err := f.contents()
	if err != nil {
		return nil, err
	}
	h, err := f.historyOf(found)
	if err != nil {
		return nil, err
	}
	first := h.diagnose(damaged[0], f.hasWholeSpare(damaged[0].stored))
	return nil, &first.Fault
}
