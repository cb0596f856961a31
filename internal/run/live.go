package run

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"tallyline/io/archive"
	"tallyline/io/blob"
	"tallyline/schemas/tables"
)

// stopPatience is how long a stream may take to write what it has.
const StopPatience = time.Minute

func Every(ctx context.Context, interval time.Duration, do func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
			do()
		}
	}
}

// LastProgress is that of the latest run. An earlier one may have got further, in an archive that was then restored from a copy.
func (r *Run) LastProgress(a *archive.Archive) (last tables.Progress) {
	for _, p := range r.Before.Progress {
		if p.Archive == a.ID && cmp.Or(cmp.Compare(p.RunID, last.RunID), cmp.Compare(p.Segment, last.Segment)) > 0 {
			last = p
		}
	}
	return last
}

// OpenArchive refuses that of the other kind of stream. Each would take the other's progress for its own, and a
// backfill would take the marks of a change stream to say that no usage is missing. It also refuses one
// that has lost files, and takes back the marks of a clock that was ahead.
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
			return nil, fmt.Errorf("%s is the archive of %s; usage events and changes of documents each need an --archive of their own", dir, progress.RunID)
		}
	}
	if err := a.Check(); err != nil {
		return nil, err
	}
	return a, a.Rewind(time.Now())
}
