package live

import (
	"context"

	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/locate"
)

// inherit holds a warehouse's lock until ctx ends, for a job whose launcher has exited. The worker
// that ingests does it, because there is one of those, and only for as long as the source runs.
func inherit(ctx context.Context, location string) {
	_ = notice.Retry(ctx, "keep the warehouse's lock", func() error { // which tells of each fault
		house, err := locate.Warehouse(location)
		if heir, ok := house.(warehouse.LockKeeper); ok && err == nil {
			return heir.KeepLock(ctx)
		}
		return err
	})
}
