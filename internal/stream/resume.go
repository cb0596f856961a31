package stream

import (
	"context"
	"errors"
	"time"

	"tallyline/internal/run"
	"tallyline/io/archive"
	"tallyline/schemas/config"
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
	withdrawn, err := rewindProgress(r.Before, r.Config.Calendar(), a, &progress, r.Row.Revision)
	if err != nil {
		return err
	}
	r.Job.Scratch = ""
	r.Job.Live = &job.Live{
		Subscription:  o.Subscription,
		Archive:       a.Dir,
		ArchiveID:     a.ID,
		Warehouse:     r.Warehouse.Location(),
		Revision:      r.Row.Revision,
		Delay:         o.Delay,
		InProcess:     r.Runner.InProcess(),
		Committed:     progress.Segment,
		CommittedMark: progress.Through.Nanos(),
	}
	if r.Job.Live.First, err = firstSegment(r.Config, a, progress); err != nil {
		return err
	}
	progress.RunID = r.Row.RunID
	progress.Folder = a.Dir
	catalog := &tables.Catalog{Progress: []tables.Progress{progress}, Claims: withdrawn, Limits: r.ChangedLimits()}
	return r.Publish(ctx, tables.Running, nil, catalog)
}

// firstSegment returns the segment from which state is rebuilt. That is a fast horizon before the first
// arrival of any window that was still open. An event may arrive up to a day before it occurs, so that
// is how far back it has to look.
func firstSegment(c *config.Config, a *archive.Archive, committed tables.Progress) (int64, error) {
	open := c.Calendar().ClosedBefore(committed.Through.Nanos())
	first := committed.Segment + 1
	earliest := open // of the arrivals that the open windows need
	enough := false  // whether first is a horizon before that
	for file, err := range a.Backward() {
		if err != nil {
			return 0, err
		}
		entry, err := index.OfSealed(c, a, file.Path)
		if err != nil {
			return 0, err
		}
		if entry.Latest >= open && entry.Arrivals.From < earliest {
			earliest, enough = entry.Arrivals.From, false
		}
		if !enough {
			first = min(first, file.First)
		}
		enough = enough || file.Begun.UnixNano() < earliest-int64(c.Dedup.FastHorizon)
		if enough && file.Begun.Add(24*time.Hour).UnixNano() < open {
			break
		}
	}
	return first, nil
}
