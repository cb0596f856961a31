package stream

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/internal/alerts"
	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/io/notice"
	"tallyline/io/warehouse/rowfile"
	"tallyline/pipelines"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/source/replay"
)

// Replace says whether to let a replay drop fast numbers that came from other input. It then says which.
type Replace bool

// Replay streams files in order of arrival, and publishes their fast numbers when they end.
// Without Replace(true), it refuses to replace fast numbers that came from anything but those files.
func Replay(ctx context.Context, s run.Setup, in run.Input, options ...Replace) (summary *run.Summary, err error) {
	err = s.WithRun(ctx, tables.Stream, func(r *run.Run) (err error) {
		summary, err = runReplay(ctx, r, in, slices.Contains(options, true))
		return err
	})
	if err != nil {
		return summary, err
	}
	alerts.AfterRun(ctx, s)
	return summary, nil
}

func runReplay(ctx context.Context, r *run.Run, in run.Input, replace bool) (*run.Summary, error) {
	fail := func(cause error) (*run.Summary, error) { return nil, r.Fail(ctx, cause, nil, &tables.Catalog{}) }
	r.Job.TakesJunk = in.MaxRejectRate >= 1
	var err error
	if in.Files, err = r.ResolveOverlap(ctx, in.Files); err != nil {
		return fail(err)
	}
	if err := r.Execute(ctx, replayPipeline(r.Config, r.Job, in.Files, r.Folder("scratch"))); err != nil {
		return fail(err)
	}

	sources := r.Sources(in)
	daySources := daySourcesOf(r.Report, sources)
	played := playedWindows(r.Report.Windows, r.Config.Calendar())
	given, err := givenContents(r.Config, r.Before, in.Files, sources, daySources)
	if err != nil {
		return fail(err)
	}
	earlier, err := loadEarlierStreams(ctx, r.Setup, r.Before, given, played.span())
	if err != nil {
		return fail(err)
	}
	if err := supersede(r.Config, &r.Job, earlier.held().Intersect(played.onTime)); err != nil {
		return nil, err
	}
	outputs, err := listOutputs(r.Job.Output)
	if err != nil {
		return nil, err
	}
	summary := r.Summarise(r.Report.Total(func(calendar.Day) bool { return true }), played.span().Hull())
	if err := r.Vet(ctx, summary, in, outputs); err != nil {
		return summary, err
	}
	dropped := earlier.dropped(played.onTime)
	if dropped != "" && !replace {
		return fail(fmt.Errorf("this replay would drop %s. Nothing was published. "+
			"Add the files, as they were, with --replay, or pass --replace to compute without them", dropped))
	}

	catalog := &tables.Catalog{
		Sources:    sources,
		DaySources: daySources,
		Claims:     r.Row.StreamClaims(r.Config, played.claimed(earlier)),
		Limits:     r.ChangedLimits(),
	}
	if err := r.Publish(ctx, tables.Published, r.WithoutOldDetail(outputs), catalog); err != nil {
		return nil, err
	}
	if dropped != "" {
		notice.Printf("Dropped %s.", dropped)
	}
	return summary, nil
}

func replayPipeline(c *config.Config, j job.Job, inputs []files.File, scratch string) *beam.Pipeline {
	return pipelines.Usage(c, j, func(s beam.Scope) (events, rejects, marks beam.PCollection) {
		events, rejects = replay.Files(s, j, inputs, scratch)
		return events, rejects, beam.PCollection{}
	})
}

// listOutputs returns the files that the replay wrote. One of detail gets its day, so that it can expire.
func listOutputs(dir string) ([]tally.Output, error) {
	outputs, err := rowfile.List(dir)
	if err != nil {
		return nil, err
	}
	for i, output := range outputs {
		if output.Table != tables.FastDetail.Name {
			continue
		}
		if outputs[i].Day, err = rowfile.LastDay(output.Path, "day"); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// supersede writes a row of no events for each meter and window, so that the replay is the last to
// have written there. Otherwise an earlier stream's numbers would stay where a meter now has none.
func supersede(c *config.Config, j *job.Job, windows calendar.Spans) error {
	var rows []tables.Usage
	days := c.Calendar()
	for i := range c.Meters {
		meter := &c.Meters[i]
		row := tables.Usage{RunID: j.RunID, Meter: meter.Slug, Lineage: j.Lineage(c, meter)}
		for _, span := range windows {
			for start := span.From; start < span.To; start += int64(days.Window) {
				row.Day = days.Day(start)
				row.WindowStart = tables.MicrosOf(start)
				rows = append(rows, row)
			}
		}
	}
	if len(rows) == 0 {
		return nil
	}
	_, err := rowfile.Write(j.Output, tables.FastRows, rows)
	return err
}
