package local

import (
	"context"
	"errors"
	"fmt"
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
	settings, err := f.readSettings()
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
	whole, diagnoses, err := f.diagnose(found, files)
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

func faultsOf(diagnoses []diagnosis) []*warehouse.Fault {
	faults := make([]*warehouse.Fault, len(diagnoses))
	for i := range diagnoses {
		faults[i] = &diagnoses[i].Fault
	}
	return faults
}

// recentFor is how long the nightly job hashes a commit's files, which is until they are billed.
const recentFor = 62 * 24 * time.Hour

// DamagedDays implements warehouse.Mendable. So that its cost does not grow with the years, it takes
// an old file for whole if it has its size and has not been written to. A read still checks it.
func (f *Folder) DamagedDays(context.Context) ([]calendar.Day, error) {
	found, err := f.currentContents()
	if found == nil {
		return nil, err
	}
	files := found.of(append([]string{tables.RejectRows.Name}, tables.ByClaim()...)...)
	_, diagnoses, err := f.diagnose(found, slices.DeleteFunc(files, looksUntouched))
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
