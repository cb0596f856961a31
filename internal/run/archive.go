package run

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"tallyline/io/archive"
	"tallyline/io/blob"
	"tallyline/schemas/tables"
)

// OpenArchive opens or makes the archive that a stream appends to. It refuses one that has lost
// files, and takes back the marks of a clock that was ahead.
//
// A usage stream and a settle stream cannot share an archive. Each would take the other's progress
// for its own, and a backfill would take settle's marks to mean that no usage is missing.
func (r *Run) OpenArchive(path string) (*archive.Archive, error) {
	dir, err := blob.Absolute(path)
	if err != nil {
		return nil, err
	}
	a, err := archive.Create(dir)
	if err != nil {
		return nil, err
	}
	for _, progress := range r.Before.Progress {
		if progress.Archive == a.ID && !strings.HasPrefix(progress.RunID, r.Row.Kind) {
			return nil, fmt.Errorf("%s is the archive of %s; "+
				"usage events and changes of documents each need an --archive of their own", dir, progress.RunID)
		}
	}
	if err := a.Check(); err != nil {
		return nil, err
	}
	return a, a.Rewind(time.Now())
}

// LastProgress returns how far the latest run over an archive got. It is not always the furthest:
// the archive may have been restored from an older copy.
func (r *Run) LastProgress(a *archive.Archive) tables.Progress {
	var last tables.Progress
	for _, p := range r.Before.Progress {
		isLater := cmp.Or(cmp.Compare(p.RunID, last.RunID), cmp.Compare(p.Segment, last.Segment)) > 0
		if p.Archive == a.ID && isLater {
			last = p
		}
	}
	return last
}
