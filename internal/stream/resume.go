package stream

import (
	"context"
	"errors"
	"time"

	"tallyline/internal/run"
	"tallyline/io/archive"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/index"
)

// resume goes on where the warehouse's last stream of this archive got to. If there was none, it
// goes on from the archive's end.
func resume(ctx context.Context, r *run.Run, o Options) error {
	a, err := r.OpenArchive(o.Archive)
	if err != nil {
		return err
	}
	_, sealErr := a.Seal()
	head, err := a.Head()
	if err = errors.Join(sealErr, err); err != nil {
		return err
	}
	progress := r.LastProgress(a)
	if progress.RunID == "" || progress.Segment > head.Number {
		progress = tables.Progress{Archive: a.ID, Segment: head.Number, Through: tables.MicrosOf(head.Mark)}
	}
	withdrawn, err := rewindProgress(r, a, &progress)
	if err != nil {
		return err
	}
	r.Job.Scratch, progress.RunID = "", r.Row.RunID
	r.Job.Live = &job.Live{
		Subscription: o.Subscription, Archive: a.Dir, ArchiveID: a.ID, Warehouse: r.Warehouse.Location(), Revision: r.Row.Revision,
		Delay: o.Delay, InProcess: r.Runner.InProcess(), Committed: progress.Segment, CommittedMark: progress.Through.Nanos(),
	}
	if r.Job.Live.First, err = firstSegment(r, a); err != nil {
		return err
	}
	progress.Folder = a.Dir
	catalog := &tables.Catalog{Progress: []tables.Progress{progress}, Claims: withdrawn, Limits: r.ChangedLimits()}
	return r.Publish(ctx, tables.Running, nil, catalog)
}

// firstSegment goes back to the first event of any window that was still open, and a horizon more.
// An event may arrive up to a day before it occurs, so that is how far it has to look.
func firstSegment(r *run.Run, a *archive.Archive) (int64, error) {
	l := r.Job.Live
	open := r.Config.Calendar().ClosedBefore(l.CommittedMark)
	first := l.Committed + 1
	earliest := open
	enough := false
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
