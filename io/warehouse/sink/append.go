package sink

import (
	"context"

	"tallyline/io/notice"
	"tallyline/io/warehouse/locate"
	"tallyline/schemas/job"
	"tallyline/schemas/tally"
)

// Append writes files of a live stream's rows, and adds them to the warehouse in order. It waits
// for a warehouse that is away.
func Append(ctx context.Context, j *job.Job, write func(dir string) ([]tally.Output, error)) error {
	house, err := locate.Warehouse(j.Live.Warehouse)
	if err != nil {
		return err
	}
	return notice.Retry(ctx, "write to the warehouse", func() error {
		return house.Append(ctx, write)
	})
}
