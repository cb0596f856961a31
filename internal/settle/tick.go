package settle

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"tallyline/io/blob"
	"tallyline/io/notice"
	"tallyline/io/warehouse/sink"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/clear/diskindex"
)

// unsavedBytes, some 50,000 changes, bounds what the next start must add to the index from the warehouse.
const unsavedBytes = 4 << 20

// tick settles some segments. Their rows count only once the progress is written.
func (c *changeStream) tick(ctx context.Context, head int64) error {
	report, err := c.feeder.Feed(ctx, head)
	if err != nil || report == nil {
		return err
	}
	if err := checkTick(report); err != nil {
		return err
	}
	j := &c.run.Job
	err = sink.Append(ctx, j, func(dir string) ([]tally.Output, error) {
		return copyOutputs(report.Found.Outputs, dir)
	})
	if err != nil {
		return err
	}
	progress := tables.Progress{
		RunID:   j.RunID,
		Archive: c.archive.ID,
		Segment: c.feeder.Next - 1,
		Stamp:   new(c.feeder.Stamp),
		Through: tables.Micros(c.feeder.Cleared().Date().UnixMicro()),
	}
	// Only the holder of the lock may commit, or a successor would apply the same credits.
	err = notice.Retry(ctx, "write to the warehouse", func() error { return c.run.Writer.Advance(ctx, progress) })
	if err != nil {
		return err
	}

	report.Found.Outputs = nil
	c.total.Merge(report)
	if index := c.index.open; index.Unsaved() >= unsavedBytes {
		if err := index.Save(diskindex.Point{RunID: progress.RunID, Segment: progress.Segment}); err != nil {
			return err
		}
	}
	return emptyFolders(j)
}

// copyOutputs leaves the staged files, since the append is tried again if the warehouse is away.
func copyOutputs(staged []tally.Output, dir string) ([]tally.Output, error) {
	var copies []tally.Output
	for _, file := range staged {
		path := filepath.Join(dir, file.Table, filepath.Base(file.Path))
		if err := blob.Copy(file.Path, path); err != nil {
			return nil, err
		}
		copies = append(copies, tally.Output{Table: file.Table, Path: path})
	}
	return copies, nil
}

// emptyFolders removes the files of the last tick, or of the opening run.
func emptyFolders(j *job.Job) error {
	return errors.Join(os.RemoveAll(j.Output), os.RemoveAll(j.Scratch), os.MkdirAll(j.Scratch, 0o777))
}
