package live

import (
	"context"
	"errors"

	"tallyline/io/archive"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
)

// Heads archives a subscription's messages until ctx ends, for a caller that reads the archive itself.
// It calls grown with the last segment's number whenever that rises, and at least a few times a second.
func Heads(ctx context.Context, j *job.Job, c *config.Config, a *archive.Archive, grown func(last int64) error) error {
	var last int64
	for {
		archiver, err := archiverOf(j, c, a)
		if err != nil {
			return err
		}
		if ctx.Err() != nil {
			archiver.Stop()
		}
		if ended, err := archiver.await(last + 1); ended {
			return err
		}
		last = archiver.Last()
		if err := grown(last); err != nil {
			archiver.Stop()
			return errors.Join(err, archiver.Wait())
		}
	}
}
