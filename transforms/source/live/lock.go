package live

import (
	"context"

	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/locate"
)

// keepLock holds a warehouse's lock until ctx ends, for a job whose launcher has exited. The worker
// that archives does it, because there is one of those, and only for as long as the source runs.
func keepLock(ctx context.Context, location string) {
	_ = notice.Retry(ctx, "keep the warehouse's lock", func() error { // Retry reports each fault
		opened, err := locate.Warehouse(location)
		if err != nil {
			return err
		}
		if keeper, ok := opened.(warehouse.LockKeeper); ok {
			return keeper.KeepLock(ctx)
		}
		return nil
	})
}
