// Package backfill computes final numbers: it chooses the files and the days, and decides what to publish.
package backfill

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync"

	"tallyline/internal/alerts"
	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// BackfillOptions say what a backfill computes.
type Options struct {
	run.Input
	// Range is whole windows. If it is empty, the run publishes each day that is new or stale.
	Range calendar.Span
	claims.Consent
	// Draft keeps the numbers out of the views until the run is published, which needs the consent.
	Draft bool
	// AcceptRetries lets the run go on where it cannot look for retries of an archive's pruned events.
	AcceptRetries bool

	only calendar.Span
}

// Run computes final numbers, and publishes all of them or none. A run that read its files
// has a summary even if it fails.
//
// Closed periods keep the definitions that they closed with. If new records touch one whose meters
// have changed since, a further run computes it with the config that it had.
func Run(ctx context.Context, s run.Setup, o Options) (summary *run.Summary, err error) {
	var frozen []frozenPeriod
	given := s
	err = s.WithRun(ctx, tables.Backfill, func(r *run.Run) error {
		r.SetRequest(o.Input, o.Range, o.Draft)
		var plan *claims.Plan
		if summary, plan, err = backfill(ctx, r, o); err == nil && o.only.Empty() {
			frozen, err = frozenPeriods(r, plan.Frozen)
		}
		return err
	})
	for i := 0; i < len(frozen) && err == nil; i++ {
		var further *run.Summary
		s.Config = frozen[i].config
		o.only = frozen[i].span
		if further, err = Run(ctx, s, o); further != nil {
			summary.Further = append(summary.Further, further)
		}
	}
	if err == nil && !o.Draft {
		alerts.AfterRun(ctx, given)
	}
	return summary, err
}

func backfill(ctx context.Context, r *run.Run, o Options) (*run.Summary, *claims.Plan, error) {
	state, replace := tables.Published, o.Replace
	r.Job.TakesJunk = o.MaxRejectRate >= 1
	if o.Draft {
		state = tables.Draft
		o.Consent = claims.Consent{Replace: true, Restate: o.Restate || !o.Range.Empty()}
	}
	if o.Range.Empty() { // a range is computed again anyway
		if err := awaitDamagedDays(ctx, r.Warehouse, r.Before); err != nil {
			return nil, nil, err
		}
	}
	b := &claims.Backfill{
		Run: r.Row, Config: r.Config, Before: r.Before, Range: o.Range, Closed: r.Config.Calendar().ClosedBefore(r.Job.Now),
		Consent: o.Consent, Only: o.only, Given: map[string]bool{}, Paths: map[string]bool{},
		MayDrop: replace, Versions: claims.VersionsOf(r.Before.Sources), SetAside: map[string]int64{},
	}
	for _, file := range o.Files {
		b.Paths[files.Label(file.Path)] = true
	}
	c := newComputation(r, b, o.Input)
	c.acceptRetries = o.AcceptRetries
	result, err := c.compute(ctx)
	if err != nil {
		return nil, nil, r.Fail(ctx, err, nil, &tables.Catalog{})
	}
	plan := result.Plan
	o.Input = result.in
	var tidying sync.WaitGroup // deleting the parcels takes as long as publishing, which mostly waits for the disk
	defer tidying.Wait()
	tidying.Go(func() { _ = os.RemoveAll(r.Job.Scratch) }) // the writer removes what is left
	published := func(day calendar.Day) bool { return !plan.Days[day].Empty() }
	summary := r.Summarise(r.Report.Total(published), calendar.Union(slices.Collect(maps.Values(plan.Days))...).Hull())
	notePending(summary, result)
	if err := r.Vet(ctx, summary, o.Input, r.Report.Outputs); err != nil {
		return summary, nil, err
	}
	summary.Days = run.Spell(slices.Sorted(maps.Keys(plan.Days)))
	plan.Current = slices.DeleteFunc(plan.Current, func(day calendar.Day) bool { return slices.Contains(c.incomplete, day) })
	summary.Current = run.Spell(plan.Current)
	summary.Incomplete = run.Spell(c.incomplete)
	summary.Stale = run.Spell(plan.Stale)
	summary.Rewritten = run.Spell(plan.Rewritten)
	summary.Dropped = plan.Dropped
	if o.Range.To > b.Closed || o.Range.Empty() && touchesDayFrom(r, b.Closed) {
		summary.OpenFrom = instant.Format(b.Closed)
	}
	plan.Catalog.Sources = result.sources
	hasNews := len(pathsOutside(digestsRead(r.Before), result.sources)) > 0
	if err := noteMended(ctx, r, plan, replace); err != nil {
		return nil, nil, r.Fail(ctx, err, nil, &tables.Catalog{})
	}
	outputs := slices.DeleteFunc(r.Report.Outputs, func(output tally.Output) bool {
		if output.Table == tables.IdentityBlocks.Name && !published(output.Day) { // which a run over other files may need
			return !hasNews || slices.Contains(plan.Current, output.Day)
		}
		return output.Day != 0 && !published(output.Day)
	})
	typeNotes := typeNoteRows(r.Row.RunID, r.Report.TypeNotes, published)
	notes, err := run.StageRows(r.Writer.Staging(), tables.TypeNotes, typeNotes)
	if err != nil {
		return nil, nil, err
	}
	outputs = append(outputs, notes...)
	summary.State = state
	if o.Draft {
		plan.Catalog.DraftClaims = slices.DeleteFunc(plan.Catalog.Claims, func(claim tables.Claim) bool { return claim.RunID != r.Row.RunID })
		plan.Catalog.Claims = nil
		plan.Frozen = nil
		summary.Stale = nil
	} else if o.only.Empty() { // a closed period's config has no quotas
		plan.Catalog.Limits = r.ChangedLimits()
	}
	if err := r.Publish(ctx, state, r.WithoutOldDetail(outputs), &plan.Catalog); err != nil {
		return nil, nil, err
	}
	return summary, plan, nil
}

func touchesDayFrom(r *run.Run, instant int64) bool {
	first := r.Config.Calendar().Day(instant)
	return slices.ContainsFunc(slices.Collect(maps.Keys(r.Report.Days)), func(day calendar.Day) bool { return day >= first })
}

// notePending adds what a backfill has left for later.
func notePending(s *run.Summary, result *computed) {
	for _, source := range result.sources {
		s.SetAside += source.RecordsSetAside()
	}
	s.Waiting = int64(len(result.voids))
	if s.Waiting > 0 {
		origin := result.voids[0].Void.Origin
		s.FirstWaiting = origin.Source + ", " + origin.Position
	}
	s.Pruned = run.Spell(slices.Sorted(maps.Keys(result.Kept)))
}
