package stream

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/internal/alerts"
	"tallyline/internal/run"
	"tallyline/io/notice"
	"tallyline/io/warehouse/rowfile"
	"tallyline/pipelines"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/transforms/source/replay"
)

// Replace, if true, lets a replay drop fast numbers that came from other input. It then says which.
type Replace bool

// Replay streams files in order of arrival, and publishes their fast numbers when they end.
// Without Replace(true), it refuses to replace fast numbers that came from anything but those files.
func Replay(ctx context.Context, s run.Setup, in run.Input, options ...Replace) (*run.Summary, error) {
	var summary *run.Summary
	err := s.WithRun(ctx, tables.Stream, func(r *run.Run) (err error) {
		summary, err = runReplay(ctx, r, in, slices.Contains(options, true))
		return err
	})
	if err != nil {
		return summary, err
	}
	alerts.AfterRun(ctx, s)
	return summary, nil
}

// ReplayReplacing is Replay, but drops such numbers, and says which.
func ReplayReplacing(ctx context.Context, s run.Setup, in run.Input) (*run.Summary, error) {
	return Replay(ctx, s, in, Replace(true))
}

func runReplay(ctx context.Context, r *run.Run, in run.Input, replace bool) (*run.Summary, error) {
	r.Job.TakesJunk = in.MaxRejectRate >= 1
	var err error
	in.Files, err = r.ResolveOverlap(ctx, in.Files)
	if err != nil {
		return nil, r.Fail(ctx, err, nil, &tables.Catalog{})
	}
	err = r.Execute(ctx, pipelines.Usage(r.Config, r.Job, func(s beam.Scope) (events, rejects, marks beam.PCollection) {
		events, rejects = replay.Files(s, r.Job, in.Files, r.Folder("scratch"))
		return events, rejects, marks
	}))
	if err != nil {
		return nil, r.Fail(ctx, err, nil, &tables.Catalog{})
	}
	sources := r.Sources(in)
	played := playedWindows(r.Report.Windows, r.Config.Calendar())
	given, err := givenContents(r.Config, r.Before, in.Files, sources, daySourcesOf(r.Report, sources))
	if err != nil {
		return nil, r.Fail(ctx, err, nil, &tables.Catalog{})
	}
	earlier, err := loadEarlierStreams(ctx, r.Setup, r.Before, given, played.span())
	if err != nil {
		return nil, r.Fail(ctx, err, nil, &tables.Catalog{})
	}
	if err := supersede(r, earlier.held(), played.onTime); err != nil {
		return nil, err
	}
	outputs, err := rowfile.List(r.Job.Output)
	if err != nil {
		return nil, err
	}
	for i := range outputs {
		if outputs[i].Table == tables.FastDetail.Name {
			if outputs[i].Day, err = rowfile.LastDay(outputs[i].Path, "day"); err != nil {
				return nil, err
			}
		}
	}
	summary := r.Summarise(r.Report.Total(func(calendar.Day) bool { return true }), played.span().Hull())
	if err := r.Vet(ctx, summary, in, outputs); err != nil {
		return summary, err
	}
	dropped := earlier.dropped(played.onTime)
	if dropped != "" && !replace {
		refusal := fmt.Errorf("this replay would drop %s. Nothing was published. "+
			"Add the files, as they were, with --replay, or pass --replace to compute without them", dropped)
		return nil, r.Fail(ctx, refusal, nil, &tables.Catalog{})
	}
	catalog := &tables.Catalog{
		Sources:    sources,
		DaySources: daySourcesOf(r.Report, sources),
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

// supersede makes the replay the last to have written to each window in which it saw records on
// time, with a row of no events. Else an earlier stream's numbers would stay where a meter now has none.
func supersede(r *run.Run, held, onTime calendar.Spans) error {
	var rows []tables.Usage
	days := r.Config.Calendar()
	for i := range r.Config.Meters {
		row := tables.Usage{RunID: r.Row.RunID, Meter: r.Config.Meters[i].Slug, Lineage: r.Job.Lineage(r.Config, &r.Config.Meters[i])}
		for _, span := range held.Intersect(onTime) {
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
	_, err := rowfile.Write(r.Job.Output, tables.FastRows, rows)
	return err
}
