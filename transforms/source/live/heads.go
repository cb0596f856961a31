package live

import (
	"context"
	"errors"

	"tallyline/io/archive"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
)

// Heads archives a subscription's messages until ctx ends, for a caller that reads the archive itself.
// It tells grown the number of the last segment whenever that rises, and at least a few times a second.
func Heads(ctx context.Context, j *job.Job, c *config.Config, a *archive.Archive, grown func(last int64) error) error {
	for told := int64(0); ; {
		in, err := ingestOf(j, c, a)
		if err != nil {
			return err
		}
		if ctx.Err() != nil {
			in.stop()
		}
		if ended := in.await(told+1, false); ended {
			return in.err
		}
		told = in.last.Load()
		if err := grown(told); err != nil {
			in.stop()
			<-in.done
			return errors.Join(err, in.err)
		}
	}
}
