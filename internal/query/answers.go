// Package query says how much of a meter was used, by whom most, and whether a quota allows more.
// It works on either warehouse, and follows it as writers add to it.
package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/local"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
)

// Options are all optional.
type Options struct {
	// Now is the clock.
	Now func() time.Time
	// MaxRows is the most rows that an answer may have. The default is 100,000.
	MaxRows int
	// Brief says that questions are few or far apart. No rows are then kept in memory, and nothing
	// is done between questions.
	Brief bool
}

// Answers is safe for concurrent use, and meant to be kept. Its methods return a *Refusal for a
// question that has no exact answer, a *warehouse.AbsentError until the warehouse exists, and a
// *warehouse.MismatchError if the config has another window or timezone than that.
type Answers struct {
	config     *config.Config
	days       calendar.Calendar
	warehouse  warehouse.Warehouse
	options    Options
	background background

	// These are nil for BigQuery, and the memory also for brief use.
	follower *local.Follower
	memory   *memory

	mutex  sync.Mutex // guards quotas, and the fields of each that say so
	quotas map[quotaKey]*quotaTotals
}

// New reads nothing yet.
func New(c *config.Config, w warehouse.Warehouse, o Options) *Answers {
	o.MaxRows = cmp.Or(o.MaxRows, 100_000)
	if o.Now == nil {
		o.Now = time.Now
	}
	a := &Answers{
		config:    c,
		days:      c.Calendar(),
		warehouse: w,
		options:   o,
		quotas:    map[quotaKey]*quotaTotals{},
	}
	a.background.ctx, a.background.cancel = context.WithCancel(context.Background())
	if folder, ok := w.(*local.Folder); ok {
		a.follower = folder.Follow(warehouse.SettingsOf(c), a.days)
	}
	if a.follower != nil && !o.Brief {
		a.memory = newMemory(a.follower, a.days, &a.background)
		a.background.start(a.keepUp)
	}
	return a
}

// Follows reports whether repeating a question costs only as much as has been written since.
func (a *Answers) Follows() bool { return a.follower != nil }

// Close ends the work in the background.
func (a *Answers) Close() error {
	a.background.stop()
	if a.follower != nil {
		return a.follower.Close()
	}
	return nil
}

// keepUp does ahead of time what the next questions would have to. It leaves faults for them to report.
func (a *Answers) keepUp(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(keepUpEvery):
			a.refreshQuotas()
			a.memory.catchUp(ctx, a.open())
		}
	}
}

const keepUpEvery = 500 * time.Millisecond

// open returns the windows that a stream without a backlog may be writing to.
func (a *Answers) open() calendar.Span {
	now := a.options.Now()
	return calendar.Span{
		From: a.days.ClosedBefore(now.Add(-writingTime).UnixNano()),
		To:   a.days.WindowStart(now.UnixNano()) + int64(a.days.Window),
	}
}

// Read opens the views as they are now, for other questions than this package answers. The caller
// closes the reader.
func (a *Answers) Read(ctx context.Context) (warehouse.Reader, error) {
	reader, err := a.warehouse.Read(ctx)
	if err != nil {
		return nil, err
	}
	if err := reader.Settings().Accept(warehouse.SettingsOf(a.config)); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	return reader, nil
}

// totals works out a query the quickest way that can. It also returns the source of them all.
func (a *Answers) totals(ctx context.Context, q *query) ([]total, Source, error) {
	if a.follower == nil {
		reader, err := a.Read(ctx)
		if err != nil {
			return nil, "", err
		}
		defer reader.Close()
		return a.bySQL(ctx, reader, q)
	}
	if a.memory != nil && !q.once {
		if totals, source, err := a.memory.totals(ctx, q); !errors.Is(err, errNotInMemory) {
			return totals, source, err
		}
	}
	snapshot, err := a.follower.Now()
	if err != nil {
		return nil, "", err
	}
	if empty, err := snapshot.Empty(q.meter.Slug, q.span); empty || err != nil {
		return nil, q.sourceOfNothing(snapshot.Final(q.meter.Slug, q.span)), err
	}
	querier, err := snapshot.Read(ctx, q.meter.Slug, q.span)
	if err != nil {
		return nil, "", err
	}
	return a.bySQL(ctx, querier, q)
}

// Refusal is a fault of the question. Its text is for the person who asked.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

func refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

// Source says which numbers are behind a value.
type Source string

// The sources.
const (
	Fast  Source = "fast"
	Final Source = "final"
	Mixed Source = "mixed"
)

// and returns the source of two values together. The empty source is that of no value.
func (s Source) and(other Source) Source {
	if s == "" || other == "" || s == other {
		return cmp.Or(s, other)
	}
	return Mixed
}
