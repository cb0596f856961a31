package local

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Verify implements warehouse.Warehouse.
func (f *Folder) Verify(context.Context) (*warehouse.Verdict, error) {
	settings, err := f.readableSettings()
	verdict := new(warehouse.Verdict)
	if fault, ok := errors.AsType[*warehouse.Fault](err); ok {
		verdict.Faults = append(verdict.Faults, fault)
		settings.Format = tables.FormatVersion
	} else if err != nil {
		return nil, err
	}
	found, err := f.survey(settings.Format)
	if err != nil {
		return nil, err
	}
	files := found.all()
	whole, harmed, err := f.check(files)
	if err != nil {
		return nil, err
	}
	diagnoses, err := f.diagnose(found, harmed)
	if err != nil {
		return nil, err
	}
	verdict.Faults = slices.Concat(verdict.Faults, found.faults, faultsOf(diagnoses))
	if settings.Format == formatWithoutLists {
		verdict.Checked = fmt.Sprintf("the pages of %d files; they have no list until a writer of this release "+
			"makes one, so not every missing file shows", len(files))
		return verdict, nil
	}
	verdict.Checked = fmt.Sprintf("%d files", len(files))
	verdict.Faults = append(verdict.Faults, f.faultsOfSpares(whole, found.outdated)...)
	return verdict, nil
}

// faultsOfSpares checks the second copies of some whole files, and that of the list of commits.
// Restored files get theirs from the next writer.
func (f *Folder) faultsOfSpares(whole []stored, outdated []string) []*warehouse.Fault {
	var originals []string
	for _, file := range whole {
		if file.hasSpare() && !f.hasWholeSpare(file) && !slices.Contains(outdated, file.dir) {
			originals = append(originals, file.path())
		}
	}
	if _, err := f.readSpareOfCommits(); err != nil {
		originals = append(originals, f.path(commitsFolder, listFile))
	}
	faults := make([]*warehouse.Fault, len(originals))
	for i, path := range originals {
		faults[i] = &warehouse.Fault{
			Path:     path + spareExtension,
			Problem:  "this spare copy is missing or has changed",
			Repair:   "copy " + filepath.Base(path) + " over it",
			Harmless: true,
		}
	}
	return faults
}

// all returns the files that count, by table.
func (c *contents) all() []stored { return c.of(slices.Sorted(maps.Keys(c.current))...) }

func (c *contents) of(tables ...string) (files []stored) {
	for _, table := range tables {
		files = append(files, c.current[table]...)
	}
	return files
}

func faultsOf(diagnoses []diagnosis) []*warehouse.Fault {
	faults := make([]*warehouse.Fault, len(diagnoses))
	for i := range diagnoses {
		faults[i] = &diagnoses[i].Fault
	}
	return faults
}

// recentFor is how long the nightly job hashes a commit's files, which is until they are billed.
const recentFor = 62 * 24 * time.Hour

// DamagedDays implements warehouse.Mendable. To keep its cost level, it takes an old file for whole
// if that has its size and has not been written to. A read still finds decay in one.
func (f *Folder) DamagedDays(context.Context) ([]calendar.Day, error) {
	found, err := f.currentContents()
	if found == nil {
		return nil, err
	}
	files := found.of(append([]string{tables.RejectRows.Name}, tables.ByClaim()...)...)
	_, harmed, err := f.check(slices.DeleteFunc(files, looksUntouched))
	if err != nil {
		return nil, err
	}
	diagnoses, err := f.diagnose(found, harmed)
	var days []calendar.Day
	for _, d := range diagnoses {
		days = append(days, d.recompute...)
	}
	slices.Sort(days)
	return slices.Compact(days), err
}

func looksUntouched(file stored) bool {
	info, err := os.Stat(file.path())
	if err != nil || file.Checksum == unreadable {
		return false
	}
	return info.Size() == file.Size && time.Since(info.ModTime()) > recentFor
}

// currentContents returns nil, and no error, until something has been published.
func (f *Folder) currentContents() (*contents, error) {
	settings, err := f.readableSettings()
	if errors.As(err, new(*warehouse.AbsentError)) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return f.contents(settings.Format)
}

// AcceptLoss implements warehouse.Mendable.
func (f *Folder) AcceptLoss(_ context.Context, before func(*warehouse.Fault) error) ([]*warehouse.Fault, error) {
	if _, err := f.readableSettings(); err != nil {
		return nil, err
	}
	if err := f.prepare(); err != nil {
		return nil, err
	}
	found, err := f.survey(tables.FormatVersion)
	if err != nil {
		return nil, err
	}
	var accepted []*warehouse.Fault
	for _, fault := range found.faults { // the list of commits is first, and has the others' digests
		if fault.Repair != relistAdvice {
			continue
		}
		if err := f.replaceLostList(found, filepath.Dir(fault.Path)); err != nil {
			return accepted, err
		}
		accepted = append(accepted, fault)
	}
	dropped, err := f.dropDispensable(before)
	return append(accepted, dropped...), err
}

// replaceLostList refuses where it can tell that billed rows have gone with the list.
func (f *Folder) replaceLostList(found *contents, dir string) error {
	if dir == f.path(commitsFolder) {
		return f.restoreListOfCommits()
	}
	if dir == f.path(liveFolder) {
		h, err := f.historyOf(found)
		if err != nil {
			return err
		}
		if progress, _ := os.ReadDir(f.path(liveFolder, tables.ProgressLog.Name)); h.settlesLive && len(progress) == 0 {
			return &warehouse.Fault{Path: dir, Problem: "it has lost the rows of settle's change streams", Repair: restoreAdvice}
		}
	}
	commits, err := readList(f.path(commitsFolder))
	if err != nil {
		return err
	}
	return f.relist(dir, commits.Commits[filepath.Base(dir)])
}

func (f *Folder) dropDispensable(before func(*warehouse.Fault) error) (dropped []*warehouse.Fault, err error) {
	found, err := f.survey(tables.FormatVersion)
	if err != nil {
		return nil, err
	}
	_, harmed, err := f.check(found.all())
	if err != nil {
		return nil, err
	}
	diagnoses, err := f.diagnose(found, harmed)
	if err != nil {
		return nil, err
	}
	for _, d := range diagnoses {
		if !d.dispensable {
			continue
		}
		if err := before(&d.Fault); err != nil {
			return dropped, err
		}
		if err := f.discard(d.file.dir, []stored{d.file}); err != nil {
			return dropped, err
		}
		dropped = append(dropped, &d.Fault)
	}
	return dropped, nil
}
