package local

import (
	"os"
	"slices"

	"tallyline/io/notice"
	"tallyline/schemas/tables"
)

// A commit keeps a second copy of the small files that say what it did. Nothing could compute them
// again, and without them no run can start.
const spareExtension = ".spare"

var sparedTables = []string{
	tables.RunLog.Name, tables.Claims.Name, tables.DraftClaims.Name, tables.Sources.Name,
	tables.DaySources.Name, tables.Closings.Name, tables.StatementRows.Name, tables.QuotaRows.Name,
	tables.AlertLog.Name, tables.ProgressLog.Name, tables.DocumentFiles.Name, tables.MendedRejects.Name,
}

func (s *stored) hasSpare() bool { return s.run != "" && slices.Contains(sparedTables, s.Table) }

// writeSpares syncs nothing: a spare is used only if it is whole.
func writeSpares(dir string, files []entry) error {
	for _, e := range files {
		if !slices.Contains(sparedTables, e.Table) || e.Checksum == unreadable {
			continue
		}
		content, err := os.ReadFile(e.pathIn(dir))
		if err != nil {
			return err
		}
		if err := os.WriteFile(e.pathIn(dir)+spareExtension, content, 0o666); err != nil {
			return err
		}
	}
	return nil
}

func (f *Folder) hasWholeSpare(file stored) bool {
	if !file.hasSpare() || file.Checksum == "" {
		return false
	}
	problem, err := f.checker.problemOf(file.path()+spareExtension, file.entry)
	return problem == "" && err == nil
}

// restoreFromSpares replaces each damaged file that has a whole spare. Any other is refused when
// it is read.
func (f *Folder) restoreFromSpares(files []stored) error {
	_, damaged, err := f.check(files)
	if err != nil {
		return err
	}
	for _, file := range damaged {
		if !f.hasWholeSpare(file.stored) {
			continue
		}
		content, err := os.ReadFile(file.path() + spareExtension)
		if err != nil {
			return err
		}
		err = f.locked(commitsFolder, func() error { return replaceFile(file.path(), content) })
		if err != nil {
			return err
		}
		notice.Printf("Restored %s from its spare copy, since %s.", file.path(), file.problem)
	}
	return nil
}

// readSpareOfCommits returns the second copy of the list of commits. No other file can show that
// the newest commit of a kind, or a close, is lost.
func (f *Folder) readSpareOfCommits() (*list, error) {
	dir := f.path(commitsFolder)
	text, err := os.ReadFile(f.path(commitsFolder, listFile+spareExtension))
	if err != nil {
		return nil, err
	}
	return parseList(dir, text)
}

// restoreListOfCommits refuses if the spare is lost too, since bills may have gone with both.
func (f *Folder) restoreListOfCommits() error {
	dir := f.path(commitsFolder)
	return f.locked(commitsFolder, func() error {
		spare, err := f.readSpareOfCommits()
		if err != nil {
			fault := listFault(dir, "it and its spare copy are both lost, so nothing shows which commits there were")
			fault.Repair = restoreAdvice
			return fault
		}
		return spare.write(dir)
	})
}
