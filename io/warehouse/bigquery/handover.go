package bigquery

import (
	"context"
	"fmt"

	"github.com/googleapis/gax-go/v2"

	"tallyline/io/notice"
	"tallyline/io/warehouse"
	"tallyline/schemas/tables"
)

// startLeases is how many leases a job may take to start its workers.
const startLeases = 10

// LeaveLock implements warehouse.LockLeaver.
func (w *writer) LeaveLock(ctx context.Context) error {
	const action = "hand on the lock of"
	l := w.lock
	l.stopRenewing()
	err := l.update(ctx, action, fmt.Sprintf("UPDATE %s SET expires_at = %s, holder = %s WHERE token = %s",
		l.row(), fromNow(startLeases*l.lease), quote("the job from the template of "+warehouse.Holder(l.kind)), quote(l.token)))
	if err == nil {
		err = w.checkHeld(ctx, action, l.kind, l.token)
	}
	l.bequeathed = err == nil
	return err
}

// KeepLock implements warehouse.LockKeeper. It lets the lease lapse rather than release it, since the work
// may only have moved to another worker.
func (d *Dataset) KeepLock(ctx context.Context) error {
	c, err := d.connect()
	if err != nil {
		return err
	}
	w := &writer{connection: c, lock: &lease{connection: c, kind: tables.Stream, token: d.writesUnder()}}
	w.lock.renew(ctx)
	w.lock.keep(ctx)
	defer w.lock.stopRenewing()
	for gax.Sleep(ctx, d.lease) == nil {
		if err := w.Compact(ctx); err != nil && ctx.Err() == nil {
			notice.Printf("No number depends on this: %v", err)
		}
	}
	return nil
}
