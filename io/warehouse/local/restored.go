package local

import (
	"path/filepath"
	"slices"
)

// A file that was lost or damaged before it was first listed has no checksum to be compared with.
// It counts again as soon as it is back and reads whole, and the next writer lists it so.

// withRestored returns a folder's list as it is with the files that have been restored.
func withRestored(dir string, listed *list) (*list, error) {
	restored, err := restoredFiles(dir, listed)
	if err != nil || len(restored) == 0 {
		return listed, err
	}
	files := slices.DeleteFunc(slices.Clone(listed.Files), func(e entry) bool {
		return e.Evidence != "" || slices.ContainsFunc(restored, e.isSameFile)
	})
	for _, e := range files {
		// Damage since the listing would hide the evidence of what is still lost.
		if e.Checksum != unreadable && e.RetiredAt == 0 && !expires(e.Table) && readAllPages(e.pathIn(dir)) != nil {
			return listed, nil
		}
	}
	current := &list{Folder: listed.Folder, Files: append(files, restored...), outdated: true}
	return current, current.addLost(dir)
}

// restoredFiles describes those that are whole now, and were unreadable or lost.
func restoredFiles(dir string, listed *list) ([]entry, error) {
	var candidates []entry
	lookedInto := map[string]bool{}
	for _, e := range listed.Files {
		switch {
		case e.Checksum != unreadable || e.RetiredAt != 0:
		case e.Evidence == "":
			candidates = append(candidates, e)
		case !lookedInto[e.Table]:
			lookedInto[e.Table] = true
			present, _ := lookIntoTable(filepath.Join(dir, e.Table)) // the folder may be lost too
			candidates = append(candidates, slices.DeleteFunc(present, listed.names)...)
		}
	}
	var restored []entry
	for _, candidate := range candidates {
		e, err := describeUnlisted(dir, candidate)
		if err != nil {
			return nil, err
		}
		if e.Checksum != unreadable {
			restored = append(restored, e)
		}
	}
	return restored, nil
}

// listRestored gives a folder's restored files their checksums and spares.
func (f *Folder) listRestored(dir string) error {
	return f.locked(f.lockOf(dir), func() error {
		stored, err := readList(dir)
		if err != nil {
			return err
		}
		current, err := withRestored(dir, stored)
		if err != nil {
			return err
		}
		if current.Folder == liveFolder {
			return current.write(dir)
		}
		restored := slices.DeleteFunc(slices.Clone(current.Files), func(e entry) bool {
			return slices.Contains(stored.Files, e)
		})
		if err := writeSpares(dir, restored); err != nil {
			return err
		}
		commits, err := readList(f.path(commitsFolder))
		if err != nil {
			return err
		}
		commits.Commits[current.Folder] = current.digest()
		// The commit's own list goes last, so after a crash the next writer does all of this again.
		if err := commits.write(f.path(commitsFolder)); err != nil {
			return err
		}
		return current.write(dir)
	})
}
