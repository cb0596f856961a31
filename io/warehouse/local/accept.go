package local

import (
	"context"
	"os"
	"path/filepath"

	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

// AcceptLoss implements warehouse.Mendable.
func (f *Folder) AcceptLoss(_ context.Context, before func(*warehouse.Fault) error) ([]*warehouse.Fault, error) {
	if _, err := f.readSettings(); err != nil {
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
		progress, _ := os.ReadDir(f.path(liveFolder, tables.ProgressLog.Name)) // its folder may be lost
		if h.settlesLive && len(progress) == 0 {
			const problem = "it has lost the rows of settle's change streams"
			return &warehouse.Fault{Path: dir, Problem: problem, Repair: restoreAdvice}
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
	_, diagnoses, err := f.diagnose(found, found.all())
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
