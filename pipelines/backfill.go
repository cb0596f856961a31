package pipelines

import (
	"context"
	"fmt"
	"maps"
	"slices"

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
	b := &claims.Backfill{
		Run: r.row, Config: r.Config, Before: r.before, Range: o.Range, Closed: r.Config.Calendar().ClosedBefore(r.job.Now),
		Replace: o.Replace, Given: map[string]bool{}, Paths: map[string]bool{},
	}
	for _, file := range o.Files {
		b.Paths[files.Label(file.Path)] = true
	}
	plan, err := r.compute(ctx, &o.Input, b)
	if err != nil {
		return nil, r.fail(ctx, err, nil, &tables.Ledger{})
	}
	published := func(day calendar.Day) bool { return !plan.Days[day].Empty() }
	summary := r.summarise(r.report.Total(published), calendar.Union(slices.Collect(maps.Values(plan.Days))...).Hull())
	if err := r.vet(ctx, summary, o.Input, r.report.Outputs); err != nil {
		return summary, err
	}
	summary.Days, summary.Current = spell(slices.Sorted(maps.Keys(plan.Days))), spell(plan.Current)
	summary.Stale, summary.Rewritten = spell(plan.Stale), spell(plan.Rewritten)
	if o.Range.To > b.Closed || o.Range.Empty() && r.touchesDayFrom(b.Closed) {
		summary.OpenFrom = instant.Format(b.Closed)
	}
	plan.Ledger.Sources = r.sources(o.Input)
	outputs := slices.DeleteFunc(r.report.Outputs, func(output tally.Output) bool { return output.Day != 0 && !published(output.Day) })
	if err := r.publish(ctx, tables.Published, outputs, &plan.Ledger); err != nil {
		return nil, err
	}
	return summary, nil
}

// compute runs the pipeline over the files that matter, to which it narrows in, and decides which of
// the results to publish.
func (r *run) compute(ctx context.Context, in *Input, b *claims.Backfill) (_ *claims.Plan, err error) {
	if in.Files, err = r.narrow(*in, b); err != nil {
		return nil, err
	}
	if r.job.Range.To = b.Closed; !b.Range.Empty() {
		r.job.Range = r.job.Range.Intersect(b.Range)
	}
	err = r.execute(ctx, usage(r.Config, r.job, func(s beam.Scope) (events, rejects, marks beam.PCollection) {
		events, rejects = decode.Files(s, r.job, in.Files)
		return events, rejects, marks
	}))
	if err != nil {
		return nil, err
	}
	if r.report.Readings != r.report.Stored {
		return nil, fmt.Errorf("internal error: meters counted %d events, but the rows hold %d", r.report.Readings, r.report.Stored)
	}
	sources := r.sources(*in)
	for _, source := range sources {
		b.Given[source.Digest] = true
	}
	for day, found := range r.report.Days {
		for file := range found.Files {
			b.Need(day, sources[file].Digest, sources[file].Source)
		}
	}
	return b.Plan()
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
