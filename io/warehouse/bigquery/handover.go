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
	holder := "the job from the template of " + warehouse.Holder(l.kind)
	handover := fmt.Sprintf("UPDATE %s SET expires_at = %s, holder = %s WHERE token = %s",
		l.row(), fromNow(startLeases*l.lease), quote(holder), quote(l.token))
	if err := l.update(ctx, action, handover); err != nil {
		return err
	}
	if err := w.checkHeld(ctx, action, l.kind, l.token); err != nil {
		return err
	}
	l.handedOver = true
	return nil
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
