package pipelines

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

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
	// Replace allows replacing numbers that were computed from other files.
	Replace bool
}

// Backfill computes final numbers, and publishes all of them or none. A run that read its files
// has a summary even if it fails.
func (s Setup) Backfill(ctx context.Context, o BackfillOptions) (summary *Summary, err error) {
	err = s.withRun(ctx, tables.Backfill, func(r *run) error {
		summary, err = r.backfill(ctx, o)
		return err
	})
	return summary, err
}

func (r *run) backfill(ctx context.Context, o BackfillOptions) (*Summary, error) {
	closed := r.Config.Calendar().ClosedBefore(r.job.Now)
	if r.job.Range.To = closed; !o.Range.Empty() {
		r.job.Range = r.job.Range.Intersect(o.Range)
	}
	err := r.execute(ctx, usage(r.Config, r.job, func(s beam.Scope) (events, rejects beam.PCollection) {
		return decode.Files(s, r.job, o.Files)
	}))
	if err == nil && r.report.Readings != r.report.Stored {
		err = fmt.Errorf("internal error: meters counted %d events, but the rows hold %d", r.report.Readings, r.report.Stored)
	}
	if err != nil {
		return nil, r.fail(ctx, err, nil, &tables.Ledger{})
	}

	sources := r.sources(o.Input)
	plan, err := r.findings(o, closed, sources).Plan()
	if err != nil {
		return nil, r.fail(ctx, err, nil, &tables.Ledger{})
	}
	published := func(day calendar.Day) bool { return !plan.Days[day].Empty() }
	summary := r.summarise(r.report.Total(published), calendar.Union(slices.Collect(maps.Values(plan.Days))...).Hull())
	if err := r.vet(ctx, summary, o.Input, r.report.Outputs); err != nil {
		return summary, err
	}
	summary.Days, summary.Current, summary.Stale = spell(slices.Sorted(maps.Keys(plan.Days))), spell(plan.Current), spell(plan.Stale)
	if o.Range.To > closed || o.Range.Empty() && r.touchesDayFrom(closed) {
		summary.OpenFrom = instant.Format(closed)
	}
	plan.Ledger.Sources = sources
	outputs := slices.DeleteFunc(r.report.Outputs, func(output tally.Output) bool { return output.Day != 0 && !published(output.Day) })
	if err := r.publish(ctx, tables.Published, outputs, &plan.Ledger); err != nil {
		return nil, err
	}
	return summary, nil
}

func (r *run) findings(o BackfillOptions, closed int64, sources []tables.Source) *claims.Backfill {
	b := &claims.Backfill{
		Run: r.row, Config: r.Config, Before: r.before, Range: o.Range, Closed: closed, Replace: o.Replace,
		Given: map[string]bool{}, Needs: map[calendar.Day]map[string]string{},
	}
	for _, source := range sources {
		b.Given[source.Digest] = true
	}
	for day, found := range r.report.Days {
		b.Needs[day] = map[string]string{}
		for file := range found.Files {
			b.Needs[day][sources[file].Digest] = sources[file].Source
		}
	}
	return b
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
