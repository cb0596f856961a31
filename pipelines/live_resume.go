package pipelines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"tallyline/io/archive"
	"tallyline/io/blob"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/index"
)

// resume goes on where the warehouse's last stream of this archive got to. If there was none, it
// goes on from the archive's end.
func (r *run) resume(ctx context.Context, o StreamOptions) error {
	a, err := r.openArchive(o.Archive)
	if err != nil {
		return err
	}
	_, sealErr := a.Seal()
	head, err := a.Head()
	if err = errors.Join(sealErr, err); err != nil {
		return err
	}
	progress := r.lastProgress(a)
	if progress.RunID == "" || progress.Segment > head.Number {
		progress = tables.Progress{Archive: a.ID, Segment: head.Number, Through: tables.MicrosOf(head.Mark)}
	}
	withdrawn, err := r.rewindProgress(a, &progress)
	if err != nil {
		return err
	}
	r.job.Scratch, progress.RunID = "", r.row.RunID
	r.job.Live = &job.Live{
		Subscription: o.Subscription, Archive: a.Dir, ArchiveID: a.ID, Warehouse: r.Warehouse.Location(), Revision: r.row.Revision,
		Delay: o.Delay, InProcess: r.Runner.InProcess(), Settled: progress.Segment, SettledMark: progress.Through.Nanos(),
	}
	if r.job.Live.First, err = r.firstSegment(a); err != nil {
		return err
	}
	progress.Folder = a.Dir
	ledger := &tables.Ledger{Progress: []tables.Progress{progress}, Claims: withdrawn, Limits: r.changedLimits()}
	return r.publish(ctx, tables.Running, nil, ledger)
}

// lastProgress is that of the latest run. An earlier one may have got further, in an archive that was then restored from a copy.
func (r *run) lastProgress(a *archive.Archive) (last tables.Progress) {
	for _, p := range r.before.Progress {
		if p.Archive == a.ID && cmp.Or(cmp.Compare(p.RunID, last.RunID), cmp.Compare(p.Segment, last.Segment)) > 0 {
			last = p
		}
	}
	return last
}

// openArchive refuses that of the other kind of stream. Each would take the other's progress for its own, and a
// backfill would take the marks of a change stream to say that no usage is missing. It also refuses one
// that has lost files, and takes back the marks of a clock that was ahead.
func (r *run) openArchive(path string) (*archive.Archive, error) {
	dir, err := blob.Absolute(path)
	if err != nil {
		return nil, err
	}
	a, err := archive.Create(dir)
	if err != nil {
		return nil, err
	}
	for _, progress := range r.before.Progress {
		if progress.Archive == a.ID && !strings.HasPrefix(progress.RunID, r.row.Kind) {
			return nil, fmt.Errorf("%s is the archive of %s; usage events and changes of documents each need an --archive of their own", dir, progress.RunID)
		}
	}
	if err := a.Check(); err != nil {
		return nil, err
	}
	return a, a.Rewind(time.Now())
}

// firstSegment goes back to the first event of any window that was still open, and a horizon more.
// An event may arrive up to a day before it occurs, so that is how far it has to look.
func (r *run) firstSegment(a *archive.Archive) (int64, error) {
	l := r.job.Live
	open := r.Config.Calendar().ClosedBefore(l.SettledMark)
	first, earliest, enough := l.Settled+1, open, false
	for file, err := range a.Backward() {
		var entry *index.Entry
		if err == nil {
			entry, err = index.OfSealed(r.Config, a, file.Path)
		}
		if err != nil {
			return 0, err
		}
		if entry.Latest >= open && entry.Arrivals.From < earliest {
			earliest, enough = entry.Arrivals.From, false
		}
		if !enough {
			first = min(first, file.First)
		}
		enough = enough || file.Begun.UnixNano() < earliest-int64(r.Config.Dedup.FastHorizon)
		if enough && file.Begun.Add(24*time.Hour).UnixNano() < open {
			break
		}
	}
	return first, nil
}
