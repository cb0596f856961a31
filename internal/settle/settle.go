// Package settle clears bills against invoices and payments, from files or from a change stream.
//
// Each call begins with an opening run, which reads any files and clears the whole ledger. A change
// stream is a second run under the same lock. It settles its archive tick by tick, and lets the
// opening run skip the clearing if the last run has left an index that it can go on from.
package settle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"tallyline/internal/run"
	"tallyline/io/ingest"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear/ledger"
)

// Options say what to settle.
type Options struct {
	run.Input
	// Statements takes closed statement lines as bills.
	Statements bool
	// AsOf is the last day whose documents count. If it is zero, that is today.
	AsOf calendar.Day
	// AllowFuture lets a run publish as of a day that is over a month ahead.
	AllowFuture bool
	// SnapshotAt ranks the files' rows that have no position. If it is zero, each ranks by when it was first read.
	SnapshotAt time.Time
	DryRun     bool
	// Rebuild reads all documents and results from the warehouse, even if it has an index.
	Rebuild bool
	// Leftovers is DeleteLeftovers, KeepLeftovers or empty.
	Leftovers string
	// Entries, if set, is shown the entries that the files lead to, before they are published.
	Entries func([]tables.Entry) error

	// Subscription, if set, is followed once the files are settled, until the context ends.
	Subscription, Archive string
	// SkipTo lets a change stream pass segments before this one that the archive no longer has.
	SkipTo int64
	// Watch is told the summary of the files, and then that of the subscription a few times a second.
	Watch func(*Summary)
}

// errReopen ends a run that another must follow.
var errReopen = errors.New("the day is over, or the ledger's index must be built again")

// Run clears bills. It publishes all that files lead to or nothing, and likewise each tick of a
// change stream. A run that read its files has a summary even if it fails.
func Run(ctx context.Context, s run.Setup, o Options) (*Summary, error) {
	today := s.Config.Calendar().Day(s.Now().UnixNano())
	if o.AsOf > today+mostDaysAhead && !o.DryRun && !o.AllowFuture {
		return nil, &FarAsOfError{Wanted: o.AsOf, Today: today}
	}
	if o.Subscription != "" {
		if err := ingest.Await(ctx, o.Subscription); err != nil {
			return nil, err
		}
	}
	if o.Watch == nil {
		o.Watch = func(*Summary) {}
	}
	var summary *Summary
	for {
		err := s.WithRun(ctx, tables.Settle, func(r *run.Run) (err error) {
			summary, err = openAndFollow(ctx, r, &o)
			return err
		})
		if !errors.Is(err, errReopen) {
			return summary, err
		}
	}
}

// openAndFollow takes out of the options what a run after it must not do again.
func openAndFollow(ctx context.Context, r *run.Run, o *Options) (*Summary, error) {
	last := lastRunOf(r.Before)
	terms, err := newTerms(r, o, last)
	if err != nil {
		return nil, err
	}
	index := &indexCache{dir: indexFolder(r.Warehouse.Location(), r.Writer.Staging())}
	defer index.close()

	first := &opening{run: r, options: *o, terms: *terms, last: last, index: index}
	opened, err := first.settle(ctx)
	if err != nil || o.Subscription == "" {
		return opened, err
	}
	o.Files = nil
	o.Statements = false
	o.Rebuild = false
	o.Watch(opened)

	stream := &changeStream{run: r, options: o, terms: terms, index: index}
	summary, err := stream.settle(ctx, first.behind)
	if summary != nil {
		summary.Opening = opened
	}
	return summary, err
}

// newTerms also records the settings in the run's row.
func newTerms(r *run.Run, o *Options, last lastRun) (*ledger.Terms, error) {
	today := r.Config.Calendar().Day(r.Job.Now)
	asOf := cmp.Or(o.AsOf, today)
	if earliest := min(last.asOf, today); asOf < earliest && !o.DryRun {
		return nil, &EarlierAsOfError{Wanted: asOf, Last: last.asOf, Earliest: earliest}
	}
	settings := r.Config.Settlement.WithDefaults()
	text, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}
	r.Row.Config = string(text)
	r.Row.ConfigDigest = settings.Digest()
	return &ledger.Terms{
		Settlement:   settings,
		Zone:         r.Config.Timezone,
		CSV:          r.Config.Input.CSV,
		AsOf:         asOf,
		Cleared:      last.cleared,
		Mapping:      mappingOf(r.Row.ConfigDigest, r.Before.Runs),
		OpeningRunID: r.Row.RunID,
	}, nil
}
