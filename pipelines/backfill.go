package pipelines

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/files"
	"tallyline/pipelines/claims"
	"tallyline/schemas/calendar"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/decode"
)

// BackfillOptions say what a backfill computes.
type BackfillOptions struct {
	Input
	// Range is whole windows. If it is empty, the run publishes each day that is new or stale.
	Range calendar.Span
	claims.Consent
	// Draft keeps the numbers out of the views until the run is published, which needs the consent.
	Draft bool

	only calendar.Span
}

// Backfill computes final numbers, and publishes all of them or none. A run that read its files
// has a summary even if it fails.
//
// Closed periods keep the definitions that they closed with. If new records touch one whose meters
// have changed since, a further run computes it with the config that it had.
func (s Setup) Backfill(ctx context.Context, o BackfillOptions) (summary *Summary, err error) {
	var frozen []frozenPeriod
	given := s
	err = s.withRun(ctx, tables.Backfill, func(r *run) error {
		var plan *claims.Plan
		if summary, plan, err = r.backfill(ctx, o); err == nil && o.only.Empty() {
			frozen, err = r.frozenPeriods(plan.Frozen)
		}
		return err
	})
	for i := 0; i < len(frozen) && err == nil; i++ {
		var further *Summary
		s.Config, o.only = frozen[i].config, frozen[i].span
		if further, err = s.Backfill(ctx, o); further != nil {
			summary.Further = append(summary.Further, further)
		}
	}
	if err == nil && !o.Draft {
		given.alertAfterRun(ctx)
	}
	return summary, err
}

// spanOf returns the instants of a period that this program has spelled.
func spanOf(days calendar.Calendar, period string) calendar.Span {
	first, _ := time.Parse(calendar.PeriodLayout, period)
	return days.Month(first)
}

func (r *run) backfill(ctx context.Context, o BackfillOptions) (*Summary, *claims.Plan, error) {
	state, replace := tables.Published, o.Replace
	r.job.TakesJunk = o.MaxRejectRate >= 1
	if o.Draft {
		state, o.Consent = tables.Draft, claims.Consent{Replace: true, Restate: o.Restate || !o.Range.Empty()}
	}
	if o.Range.Empty() { // a range is computed again anyway
		if err := awaitDamagedDays(ctx, r.Warehouse, r.before); err != nil {
			return nil, nil, err
		}
	}
	b := &claims.Backfill{
		Run: r.row, Config: r.Config, Before: r.before, Range: o.Range, Closed: r.Config.Calendar().ClosedBefore(r.job.Now),
		Consent: o.Consent, Only: o.only, Given: map[string]bool{}, Paths: map[string]bool{},
		MayDrop: replace, Versions: claims.VersionsOf(r.before.Sources), SetAside: map[string]int64{},
	}
	for _, file := range o.Files {
		b.Paths[files.Label(file.Path)] = true
	}
	result, err := newComputation(r, b, o.Input).compute(ctx)
	if err != nil {
		return nil, nil, r.fail(ctx, err, nil, &tables.Ledger{})
	}
	plan := result.Plan
	o.Input = result.in
	var tidying sync.WaitGroup // deleting the parcels takes as long as publishing, which mostly waits for the disk
	defer tidying.Wait()
	tidying.Go(func() { _ = os.RemoveAll(r.job.Scratch) }) // the writer removes what is left
	published := func(day calendar.Day) bool { return !plan.Days[day].Empty() }
	summary := r.summarise(r.report.Total(published), calendar.Union(slices.Collect(maps.Values(plan.Days))...).Hull())
	summary.notePending(result)
	if err := r.vet(ctx, summary, o.Input, r.report.Outputs); err != nil {
		return summary, nil, err
	}
	summary.Days, summary.Current = spell(slices.Sorted(maps.Keys(plan.Days))), spell(plan.Current)
	summary.Stale, summary.Rewritten = spell(plan.Stale), spell(plan.Rewritten)
	summary.Dropped = plan.Dropped
	if o.Range.To > b.Closed || o.Range.Empty() && r.touchesDayFrom(b.Closed) {
		summary.OpenFrom = instant.Format(b.Closed)
	}
	plan.Ledger.Sources = result.sources
	hasNews := len(pathsOutside(digestsRead(r.before), result.sources)) > 0
	if err := r.noteMended(ctx, plan, replace); err != nil {
		return nil, nil, r.fail(ctx, err, nil, &tables.Ledger{})
	}
	outputs := slices.DeleteFunc(r.report.Outputs, func(output tally.Output) bool {
		if output.Table == tables.IdentityBlocks.Name && !published(output.Day) { // which a run over other files may need
			return !hasNews || slices.Contains(plan.Current, output.Day)
		}
		return output.Day != 0 && !published(output.Day)
	})
	typeNotes := typeNoteRows(r.row.RunID, r.report.TypeNotes, published)
	notes, err := stageRows(r.writer.Staging(), tables.TypeNotes, typeNotes)
	if err != nil {
		return nil, nil, err
	}
	outputs = append(outputs, notes...)
	if summary.State = state; o.Draft {
		plan.Ledger.DraftClaims = slices.DeleteFunc(plan.Ledger.Claims, func(claim tables.Claim) bool { return claim.RunID != r.row.RunID })
		plan.Ledger.Claims, plan.Frozen, summary.Stale = nil, nil, nil
	} else if o.only.Empty() { // a closed period's config has no quotas
		plan.Ledger.Limits = r.changedLimits()
	}
	if err := r.publish(ctx, state, r.withoutOldDetail(outputs), &plan.Ledger); err != nil {
		return nil, nil, err
	}
	return summary, plan, nil
}

// meter runs the pipeline in batch.
func (r *run) meter(ctx context.Context, inputs []files.File) error {
	err := r.execute(ctx, usage(r.Config, r.job, func(s beam.Scope) (events, rejects, marks beam.PCollection) {
		events, rejects = decode.Files(s, r.job, inputs)
		return events, rejects, marks
	}))
	if err != nil {
		return err
	}
	if r.report.Readings != r.report.Stored {
		return fmt.Errorf("internal error: meters counted %d events, but the rows hold %d", r.report.Readings, r.report.Stored)
	}
	return nil
}

func (r *run) touchesDayFrom(instant int64) bool {
	first := r.Config.Calendar().Day(instant)
	return slices.ContainsFunc(slices.Collect(maps.Keys(r.report.Days)), func(day calendar.Day) bool { return day >= first })
}

func spell(days []calendar.Day) []string {
	var names []string
	for _, day := range days {
		names = append(names, day.String())
	}
	return names
}
