package bigquery

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/googleapis/gax-go/v2"

	"tallyline/io/notice"
	"tallyline/io/warehouse"
)

// lease is a lock that lapses unless it is renewed. Only BigQuery's clock is read. Each kind has a
// table of its own, because BigQuery cancels one of two transactions that update one table.
type lease struct {
	connection
	kind, token string

	// updating keeps renewals from colliding with this writer's own transactions.
	updating     sync.Mutex
	stopRenewing func()
	handedOver   bool
}

type leaseRow struct {
	Token  string `bigquery:"token"`
	Holder string `bigquery:"holder"`
	Lapsed bool   `bigquery:"lapsed"`
}

func lockTable(kind string) string { return ownPrefix + "lock_" + kind }

func (l *lease) row() string { return l.relation(lockTable(l.kind)) }

// held is SQL for whether no other writer has taken over. A lease that lapsed unnoticed is still good.
func (l *lease) held() string {
	return fmt.Sprintf("EXISTS (SELECT 1 FROM %s WHERE token = %s)", l.row(), quote(l.token))
}

func fromNow(d time.Duration) string {
	return fmt.Sprintf("TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL %d MILLISECOND)", d.Milliseconds())
}

func (l *lease) expiry() string { return fromNow(l.lease) }

func (l *lease) expireAt(moment string) string {
	return fmt.Sprintf("UPDATE %s SET expires_at = %s WHERE token = %s", l.row(), moment, quote(l.token))
}

func (l *lease) renewal() string { return l.expireAt(l.expiry()) }

const (
	longAgo = "TIMESTAMP '2000-01-01 00:00:00+00'"
	lapsed  = "expires_at < CURRENT_TIMESTAMP()"
)

func (c connection) acquire(ctx context.Context, kind string, waiting func(holder string)) (*lease, error) {
	l := &lease{connection: c, kind: kind, token: rand.Text()}
	_, err := c.holder(ctx, kind)
	if hasStatus(err, http.StatusNotFound) {
		err = c.seed(ctx, lockTable(kind), "'' AS token, '' AS holder, "+longAgo+" AS expires_at")
	}
	if err != nil {
		return nil, err
	}
	if err := l.await(ctx, waiting); err != nil {
		return nil, err
	}
	l.keep(ctx)
	return l, nil
}

// await takes the lease as soon as it has lapsed. Until then it only reads, so that it cannot make
// the holder's transaction fail.
func (l *lease) await(ctx context.Context, waiting func(holder string)) error {
	read := fmt.Sprintf("SELECT token, holder, %s AS lapsed FROM %s", lapsed, l.row())
	told := false
	for {
		current, err := queryRow[leaseRow](ctx, l.connection, "lock", read)
		if err != nil || current.Token == l.token {
			return err
		}
		if current.Lapsed {
			err = l.exec(ctx, "lock", l.takeover())
		} else {
			if !told {
				waiting(current.Holder)
				told = true
			}
			err = gax.Sleep(ctx, l.lease/12)
		}
		if err != nil {
			return err
		}
	}
}

func (l *lease) takeover() string {
	return fmt.Sprintf("UPDATE %s SET token = %s, holder = %s, expires_at = %s WHERE %s",
		l.row(), quote(l.token), quote(warehouse.Holder(l.kind)), l.expiry(), lapsed)
}

// keep renews the lease until it is released, also after ctx ends: a stream that is told to stop still publishes.
func (l *lease) keep(ctx context.Context) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for gax.Sleep(ctx, l.lease/3) == nil {
			l.renew(ctx)
		}
	})
	l.stopRenewing = func() {
		cancel()
		renewing.Wait()
	}
}

func (l *lease) renew(ctx context.Context) {
	if err := l.update(ctx, "renew the lock of", l.renewal()); err != nil && ctx.Err() == nil {
		notice.Printf("Another writer may take over: %v", err)
	}
}

// update runs SQL that changes the lease's row.
func (l *lease) update(ctx context.Context, action, sql string) error {
	l.updating.Lock()
	defer l.updating.Unlock()
	return l.exec(ctx, action, sql)
}

// transact runs statements in one transaction. Since that updates the lock, it cannot overlap with a
// takeover, or with a repeat of itself.
func (l *lease) transact(ctx context.Context, action string, statements ...string) error {
	all := slices.Concat([]string{"BEGIN TRANSACTION", l.renewal()}, statements, []string{"COMMIT TRANSACTION"})
	return l.update(ctx, action, strings.Join(all, ";\n"))
}

// release leaves the token in place: workers that outlive their launcher go on until there is a successor.
func (l *lease) release() error {
	l.stopRenewing()
	if l.handedOver {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), callPatience)
	defer cancel()
	return l.update(ctx, "unlock", l.expireAt(longAgo))
}

func (c connection) holder(ctx context.Context, kind string) (leaseRow, error) {
	return onlyRow[leaseRow](ctx, c, "read the lock of", lockTable(kind))
}

// checkHeld fails if another writer has taken a lock since the one with the token did.
func (c connection) checkHeld(ctx context.Context, action, kind, token string) error {
	current, err := c.holder(ctx, kind)
	if err != nil || current.Token == token {
		return err
	}
	return explain(action+" "+c.String(), fmt.Errorf("%w: %s", errLostLock, current.Holder))
}
