package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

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

// Unproven is windows whose differences are unexplained for want of a recount.
type Unproven struct {
	Meters []string `json:"meters"`
	Days   []string `json:"days"`
	Reason string   `json:"reason"`
}

// redefinition is windows of a backfill's claim that a stream counted under other rules.
type redefinition struct {
	final     tables.Claim
	fastRules string
	windows   calendar.Spans
}

var errRulesUnknown = errors.New("the warehouse has no record of the config that the stream had; pass that as --config")

// recountAll returns each meter's windows that have a recount. It makes those that no earlier run has.
func recountAll(ctx context.Context, r *run.Run, all []redefinition, moved []files.File) (done map[string]calendar.Spans, unproven []Unproven, err error) {
	done, needed := planRecounts(r, all)
	for _, task := range needed {
		err := runRecount(ctx, r, task, moved)
		if ctx.Err() != nil {
			return nil, nil, cmp.Or(err, ctx.Err())
		}
		if err != nil {
			unproven = append(unproven, Unproven{slices.Sorted(maps.Keys(task.windows)), run.Spell(task.days(r.Config.Calendar())), err.Error()})
			continue
		}
		for slug, windows := range task.windows {
			done[slug] = append(done[slug], windows...)
		}
	}
	for slug, windows := range done {
		done[slug] = calendar.Union(windows...)
	}
	return done, unproven, nil
}

func planRecounts(r *run.Run, all []redefinition) (done map[string]calendar.Spans, needed []*recount) {
	done = map[string]calendar.Spans{}
	if len(all) == 0 {
		return done, nil
	}
	earlier := claims.Current(tables.Recount, r.Before.Claims)
	runs := r.Before.LatestRuns()
	configs := configsByFastRules(r)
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
			needed = append(needed, &recount{runs[d.final.RunID], configs[d.fastRules], map[string]calendar.Spans{}})
		}
		needed[at].windows[slug] = calendar.Union(append(needed[at].windows[slug], left...)...)
	}
	return done, needed
}

// configsByFastRules returns a config for each digest of a meter's fast rules that any run has had.
func configsByFastRules(r *run.Run) map[string]config.Metering {
	configs := map[string]config.Metering{}
	seen := map[string]bool{"": true}
	for _, run := range append([]tables.Run{{Config: string(r.Job.Metering)}}, r.Before.Runs...) {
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

// runRecount is a run of its own, whose rows lie beside those of backfills under claims that no view of usage reads.
func runRecount(ctx context.Context, r *run.Run, task *recount, moved []files.File) error {
	if task.rules == "" {
		return errRulesUnknown
	}
	fast, fastErr := task.rules.Config()
	final, finalErr := config.Metering(task.backfill.Config).Config()
	if err := cmp.Or(fastErr, finalErr); err != nil {
		return err
	}
	fast.Dedup.FinalHorizon = max(final.Dedup.FinalHorizon, fast.Dedup.FastHorizon)
	for i := range fast.Meters {
		m := &fast.Meters[i]
		// The other meters take no event, but stay: they decide which columns of a CSV file are numbers.
		m.Top, m.Detail = nil, nil
		if task.windows[m.Slug] == nil {
			m.EventType = ""
		}
	}
	days := task.days(fast.Calendar())
	inputs, err := filesBehind(r, task.backfill.RunID, days, fast, final, moved)
	if err != nil {
		return err
	}
	notice.Printf("Counting %s of %s again, under the stream's rules.", claims.Listed(slices.Collect(maps.Keys(task.windows)), 3), claims.Listed(run.Spell(days), 3))
	s := r.Setup
	s.Config = fast
	return s.WithRun(ctx, tables.Recount, func(r *run.Run) error { return publishRecount(ctx, r, task, inputs, days) })
}

// filesBehind finds the files on which some days of a backfill depend. If the stream read records in another
// way, or remembered them for longer, it adds others that may matter to those days and are still there.
func filesBehind(r *run.Run, runID string, days []calendar.Day, fast, final *config.Config, moved []files.File) (found []files.File, err error) {
	reread := fast.Reading() != final.Reading()
	reach := calendar.Day(0)
	if reread || fast.Dedup.FastHorizon > final.Dedup.FinalHorizon {
		reach = calendar.Day(time.Duration(fast.Dedup.FastHorizon)/(24*time.Hour) + 2)
	}
	near := map[run.RunDay]bool{}
	for _, claim := range claims.Current(tables.Backfill, r.Before.Claims).All() {
		if reach > 0 && days[0]-reach <= claim.Day && claim.Day <= days[len(days)-1]+reach {
			near[run.RunDay{RunID: claim.RunID, Day: claim.Day}] = true
		}
	}
	wanted := map[string]string{} // by digest, the name of a file that must be found
	for _, source := range r.Before.Sources {
		if reread && source.RunID == runID {
			wanted[source.Digest] = ""
		}
	}
	for _, source := range r.Before.DaySources {
		if source.RunID == runID && slices.Contains(days, source.Day) {
			wanted[source.Digest] = source.Source
		} else if _, known := wanted[source.Digest]; !known && near[run.RunDay{RunID: source.RunID, Day: source.Day}] {
			wanted[source.Digest] = ""
		}
	}
	var lost []string
	finder := run.NewFileFinder(r.Before.Sources, decode.NewDecoder(final, r.Now()).Hints(), moved...)
	for _, digest := range slices.Sorted(maps.Keys(wanted)) {
		if file, ok := finder.Find(digest); ok {
			found = append(found, file)
		} else if wanted[digest] != "" {
			lost = append(lost, wanted[digest])
		}
	}
	if len(lost) > 0 {
		return nil, fmt.Errorf("files behind the final numbers have moved or changed: %s; say where they are with --input", claims.Listed(lost, 3))
	}
	return found, nil
}

func publishRecount(ctx context.Context, r *run.Run, task *recount, inputs []files.File, days []calendar.Day) (err error) {
	// Records are judged as on the day of the backfill, which has answered for any junk among them.
	r.Job.Now = task.backfill.StartedAt.Nanos()
	r.Job.Range = task.span().Hull()
	r.Job.TakesJunk = true
	r.Row.Note = new("recount " + task.backfill.RunID)
	// Without input.overlap the stream merged its files, and is not to be asked about them now.
	if stated, _ := r.Config.Overlap(); stated != "" {
		if inputs, err = r.ResolveOverlap(ctx, inputs); err != nil {
			return r.Fail(ctx, err, nil, &tables.Catalog{})
		}
	}
	r.SetRange(r.Job.Range)
	if len(inputs) > 0 {
		if err := r.Meter(ctx, inputs); err != nil {
			return r.Fail(ctx, err, nil, &tables.Catalog{})
		}
	}
	book := claims.Open(r.Row, r.Before.Claims)
	for _, meter := range tables.RulesOf(r.Config) {
		meter.Basis = task.backfill.RunID
		for _, claim := range r.Row.Claims(meter, r.Config.Calendar(), task.windows[meter.Slug]) {
			book.Claim(claim)
		}
	}
	outputs := slices.DeleteFunc(r.Report.Outputs, func(output tally.Output) bool {
		return output.Table != tables.FinalRows.Name && output.Table != tables.ExpectedRows.Name || !slices.Contains(days, output.Day)
	})
	return r.Publish(ctx, tables.Published, outputs, &tables.Catalog{Claims: book.Revised()})
}
