package reconcile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/decode"
)

// A recount meters a backfill's files again, under the rules that a stream had. The stream must match
// it exactly, and what then separates it from the final numbers is due to the definition alone.
type recount struct {
	backfill tables.Run
	rules    config.Metering // the stream's; empty if no run has recorded them
	windows  map[string]calendar.Spans
}

// Unproven is windows that could not be recounted, so that their differences are unexplained.
type Unproven struct {
	// Meters lists their slugs.
	Meters []string `json:"meters"`
	// Days lists the billing days.
	Days []string `json:"days"`
	// Reason says what was missing.
	Reason string `json:"reason"`
}

// redefinition is windows of a backfill's claim that a stream counted under other rules.
type redefinition struct {
	final     tables.Claim
	fastRules string
	windows   calendar.Spans
}

var errRulesUnknown = errors.New("the warehouse has no record of the config that the stream had; " +
	"pass that as --config")

// recountAll makes the recounts that no earlier run has, and tells each meter which of its windows
// have one.
func recountAll(ctx context.Context, r *run.Run, cov *coverage, moved []files.File) ([]Unproven, error) {
	if len(cov.redefined) == 0 {
		return nil, nil
	}
	var unproven []Unproven
	done, needed := planRecounts(r.Before, r.Job.Metering, cov.redefined)
	for _, task := range needed {
		err := task.run(ctx, r.Setup, r.Before, moved)
		if ctx.Err() != nil {
			return nil, cmp.Or(err, ctx.Err())
		}
		if err != nil {
			unproven = append(unproven, Unproven{
				Meters: slices.Sorted(maps.Keys(task.windows)),
				Days:   run.Spell(task.days(r.Config.Calendar())),
				Reason: err.Error(),
			})
			continue
		}
		for slug, windows := range task.windows {
			done[slug] = append(done[slug], windows...)
		}
	}
	for slug, windows := range done {
		cov.meters[slug].Recounted = calendar.Union(windows...)
	}
	return unproven, nil
}

// planRecounts returns each meter's windows that an earlier run has recounted, and one recount for
// each backfill and stream config among the rest.
func planRecounts(
	catalog *tables.Catalog, current config.Metering, all []redefinition,
) (done map[string]calendar.Spans, needed []*recount) {
	done = map[string]calendar.Spans{}
	earlier := claims.Current(tables.Recount, catalog.Claims)
	runs := catalog.LatestRuns()
	configs := configsByFastRules(current, catalog.Runs)
	for _, d := range all {
		slug, left := d.final.Meter, d.windows
		for _, claim := range earlier.On(slug, d.final.Day) {
			if claim.Basis == d.final.RunID && claim.FastRules == d.fastRules {
				left = left.Without(calendar.Spans{claim.Span()})
			}
		}
		done[slug] = append(done[slug], d.windows.Without(left)...)
		if len(left) == 0 {
			continue
		}
		at := slices.IndexFunc(needed, func(task *recount) bool {
			return task.backfill.RunID == d.final.RunID && task.rules == configs[d.fastRules]
		})
		if at < 0 {
			at = len(needed)
			needed = append(needed, &recount{
				backfill: runs[d.final.RunID],
				rules:    configs[d.fastRules],
				windows:  map[string]calendar.Spans{},
			})
		}
		needed[at].windows[slug] = calendar.Union(append(needed[at].windows[slug], left...)...)
	}
	return done, needed
}

// configsByFastRules returns a config for each digest of a meter's fast rules that any run has had.
func configsByFastRules(current config.Metering, runs []tables.Run) map[string]config.Metering {
	configs := map[string]config.Metering{}
	seen := map[string]bool{"": true}
	for _, run := range append([]tables.Run{{Config: string(current)}}, runs...) {
		if seen[run.Config] {
			continue
		}
		seen[run.Config] = true
		if c, err := config.Metering(run.Config).Config(); err == nil {
			for _, meter := range tables.RulesOf(c) {
				configs[meter.Fast] = cmp.Or(configs[meter.Fast], config.Metering(run.Config))
			}
		}
	}
	return configs
}

func (task *recount) span() calendar.Spans {
	return calendar.Union(slices.Concat(slices.Collect(maps.Values(task.windows))...)...)
}

func (task *recount) days(of calendar.Calendar) (days []calendar.Day) {
	for _, span := range task.span() {
		days = append(days, of.Days(span)...)
	}
	return slices.Compact(days)
}

// run makes the recount, as a run of its own. Its rows lie beside those of backfills, under claims
// that no view of usage reads.
func (task *recount) run(ctx context.Context, s run.Setup, catalog *tables.Catalog, moved []files.File) error {
	if task.rules == "" {
		return errRulesUnknown
	}
	fast, err := task.rules.Config()
	if err != nil {
		return err
	}
	final, err := config.Metering(task.backfill.Config).Config()
	if err != nil {
		return err
	}
	fast.Dedup.FinalHorizon = max(final.Dedup.FinalHorizon, fast.Dedup.FastHorizon)
	for i := range fast.Meters {
		m := &fast.Meters[i]
		m.Top, m.Detail = nil, nil
		// The other meters take no event, but stay: they decide which columns of a CSV file are numbers.
		if task.windows[m.Slug] == nil {
			m.EventType = ""
		}
	}

	days := task.days(fast.Calendar())
	wanted := filesBehind(catalog, task.backfill.RunID, days, fast, final)
	inputs, err := wanted.find(catalog.Sources, decode.NewDecoder(final, s.Now()).Hints(), moved)
	if err != nil {
		return err
	}
	notice.Printf("Counting %s of %s again, under the stream's rules.",
		claims.Listed(slices.Collect(maps.Keys(task.windows)), 3), claims.Listed(run.Spell(days), 3))
	s.Config = fast
	return s.WithRun(ctx, tables.Recount, func(r *run.Run) error {
		if err := task.meter(ctx, r, inputs); err != nil {
			return r.Fail(ctx, err, nil, &tables.Catalog{})
		}
		return task.publish(ctx, r, days)
	})
}

func (task *recount) meter(ctx context.Context, r *run.Run, inputs []files.File) (err error) {
	// Records are judged as on the day of the backfill, which has answered for any junk among them.
	r.Job.Now = task.backfill.StartedAt.Nanos()
	r.Job.Range = task.span().Hull()
	r.Job.TakesJunk = true
	r.Row.Note = new("recount " + task.backfill.RunID)
	// Without input.overlap the stream merged its files, and is not to be asked about them now.
	if stated, _ := r.Config.Overlap(); stated != "" {
		if inputs, err = r.ResolveOverlap(ctx, inputs); err != nil {
			return err
		}
	}
	r.SetRange(r.Job.Range)
	if len(inputs) == 0 {
		return nil
	}
	return r.Meter(ctx, inputs)
}

func (task *recount) publish(ctx context.Context, r *run.Run, days []calendar.Day) error {
	claimSet := claims.Open(r.Row, r.Before.Claims)
	for _, meter := range tables.RulesOf(r.Config) {
		meter.Basis = task.backfill.RunID
		for _, claim := range r.Row.Claims(meter, r.Config.Calendar(), task.windows[meter.Slug]) {
			claimSet.Claim(claim)
		}
	}
	outputs := slices.DeleteFunc(r.Report.Outputs, func(output tally.Output) bool {
		isCompared := output.Table == tables.FinalRows.Name || output.Table == tables.ExpectedRows.Name
		return !isCompared || !slices.Contains(days, output.Day)
	})
	return r.Publish(ctx, tables.Published, outputs, &tables.Catalog{Claims: claimSet.Revised()})
}
