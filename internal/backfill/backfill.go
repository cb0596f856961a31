// Package backfill computes final numbers: it chooses the files and the days, runs the usage
// pipeline over them, and publishes the result. Package claims decides which days are due, and
// guards the numbers that they would replace.
//
// A run goes through these steps, which computation.go puts together:
//
//  1. Of an archive, choose the files that matter, by its index (archive_*.go).
//  2. Read the files. Work out which earlier ones have grown into them (grown.go), and which no
//     longer exist (gone.go).
//  3. If files that it was not given share identities with these, add them (linked.go and
//     extra_files.go), and read again.
//  4. If records would change numbers whose files no longer exist, set them aside (aside.go), and
//     read again.
//  5. List the voids that still wait for their event (waiting.go) and the rejects that are now
//     counted (mended.go), and publish (publish.go).
//
// Nearly always, one reading does.
package backfill

import (
	"context"

	"tallyline/internal/alerts"
	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
)

// Options say what a backfill computes.
type Options struct {
	run.Input
	// Range is whole windows. If it is empty, the run publishes each day that is new or stale.
	Range calendar.Span
	claims.Consent
	// Draft keeps the numbers out of the views until the run is published, which needs the consent.
	Draft bool
	// AcceptRetries lets the run go on where it cannot look for retries of an archive's pruned events.
	AcceptRetries bool

	// only is the closed period to which a further run keeps.
	only calendar.Span
}

// Run computes final numbers, and publishes all of them or none. A run that read its files has a
// summary even if it fails.
//
// Closed periods keep the definitions that they closed with. If new records touch one whose meters
// have changed since, a further run computes it with the config that it had.
func Run(ctx context.Context, s run.Setup, o Options) (*run.Summary, error) {
	summary, closed, err := runOnce(ctx, s, o)
	if err != nil {
		return summary, err
	}
	for _, period := range closed {
		then := s
		then.Config, o.only = period.config, period.span
		further, _, err := runOnce(ctx, then, o)
		if further != nil {
			summary.Further = append(summary.Further, further)
		}
		if err != nil {
			return summary, err
		}
	}
	if !o.Draft {
		alerts.AfterRun(ctx, s)
	}
	return summary, nil
}

// runOnce also returns the closed periods that it leaves to further runs.
func runOnce(ctx context.Context, s run.Setup, o Options) (summary *run.Summary, closed []*closedPeriod, err error) {
	err = s.WithRun(ctx, tables.Backfill, func(r *run.Run) error {
		r.SetRequest(o.Input, o.Range, o.Draft)
		r.Job.TakesJunk = o.MaxRejectRate >= 1
		if o.Range.Empty() { // a range is computed again anyway
			if err := markDamagedDays(ctx, r.Warehouse, r.Before); err != nil {
				return err
			}
		}
		computed, err := compute(ctx, r, o)
		if err != nil {
			return r.Fail(ctx, err, nil, &tables.Catalog{})
		}
		summary, err = publish(ctx, r, o, computed)
		if err != nil || o.Draft || !o.only.Empty() {
			return err
		}
		closed, err = closedPeriods(r.Config, claims.ConfigsOf(r.Row, r.Before), r.Before.Claims, computed.plan.Frozen)
		return err
	})
	return summary, closed, err
}

// newRequest puts the options as package claims takes them.
func newRequest(r *run.Run, o Options) *claims.Backfill {
	request := &claims.Backfill{
		Run:      r.Row,
		Config:   r.Config,
		Before:   r.Before,
		Range:    o.Range,
		Closed:   r.Config.Calendar().ClosedBefore(r.Job.Now),
		Consent:  o.Consent,
		MayDrop:  o.Replace,
		Only:     o.only,
		Given:    map[string]bool{},
		Paths:    map[string]bool{},
		Versions: claims.VersionsOf(r.Before.Sources),
		SetAside: map[string]int64{},
		Needs:    map[calendar.Day]map[string]string{},
	}
	if o.Draft { // consent is asked for when it is published
		request.Consent = claims.Consent{Replace: true, Restate: o.Restate || !o.Range.Empty()}
	}
	for _, file := range o.Files {
		request.Paths[files.Label(file.Path)] = true
	}
	return request
}
