package pipelines

import (
	"context"
	"fmt"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/notice"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/transforms/replay"
)

// Replay streams files in order of arrival, and publishes their fast numbers when they end.
// It refuses to replace fast numbers that came from anything but those files.
func (s Setup) Replay(ctx context.Context, in Input) (*Summary, error) {
	return s.replayFiles(ctx, in, false)
}

// ReplayReplacing is Replay, but drops such numbers, and says which.
func (s Setup) ReplayReplacing(ctx context.Context, in Input) (*Summary, error) {
	return s.replayFiles(ctx, in, true)
}

func (s Setup) replayFiles(ctx context.Context, in Input, replace bool) (summary *Summary, err error) {
	err = s.withRun(ctx, tables.Stream, func(r *run) error {
		summary, err = r.replay(ctx, in, replace)
		return err
	})
	if err == nil {
		s.alertAfterRun(ctx)
	}
	return summary, err
}

func (r *run) replay(ctx context.Context, in Input, replace bool) (*Summary, error) {
	r.job.TakesJunk = in.MaxRejectRate >= 1
	var err error
	in.Files, err = r.resolveOverlap(ctx, in.Files)
	if err != nil {
		return nil, r.fail(ctx, err, nil, &tables.Ledger{})
	}
	err = r.execute(ctx, usage(r.Config, r.job, func(s beam.Scope) (events, rejects, marks beam.PCollection) {
		events, rejects = replay.Files(s, r.job, in.Files, r.folder("scratch"))
		return events, rejects, marks
	}))
	if err != nil {
		return nil, r.fail(ctx, err, nil, &tables.Ledger{})
	}
	sources := r.sources(in)
	played := playedWindows(r.report.Windows, r.Config.Calendar())
	earlier, err := r.earlierStreams(ctx, r.before, sources, played.span())
	if err != nil {
		return nil, r.fail(ctx, err, nil, &tables.Ledger{})
	}
	if err := r.supersede(earlier.held(), played.onTime); err != nil {
		return nil, err
	}
	outputs, err := rowfile.List(r.job.Output)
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
	summary := r.summarise(r.report.Total(func(calendar.Day) bool { return true }), played.span().Hull())
	if err := r.vet(ctx, summary, in, outputs); err != nil {
		return summary, err
	}
	dropped := earlier.dropped(played.onTime)
	if dropped != "" && !replace {
		refusal := fmt.Errorf("this replay would drop %s. Nothing was published. "+
			"Add the files, as they were, with --replay, or pass --replace to compute without them", dropped)
		return nil, r.fail(ctx, refusal, nil, &tables.Ledger{})
	}
	ledger := &tables.Ledger{
		Sources:    sources,
		DaySources: daySourcesOf(r.report, sources),
		Claims:     r.row.StreamClaims(r.Config, played.claimed(earlier)),
		Limits:     r.changedLimits(),
	}
	if err := r.publish(ctx, tables.Published, r.withoutOldDetail(outputs), ledger); err != nil {
		return nil, err
	}
	if dropped != "" {
		notice.Printf("Dropped %s.", dropped)
	}
	return summary, nil
}

// supersede makes the replay the last to have written to each window in which it saw records on
// time, with a row of no events. Else an earlier stream's numbers would stay where a meter now has none.
func (r *run) supersede(held, onTime calendar.Spans) error {
	var rows []tables.Usage
	days := r.Config.Calendar()
	for i := range r.Config.Meters {
		row := tables.Usage{RunID: r.row.RunID, Meter: r.Config.Meters[i].Slug, Lineage: r.job.Lineage(r.Config, &r.Config.Meters[i])}
		for _, span := range held.Intersect(onTime) {
			for start := span.From; start < span.To; start += int64(days.Window) {
				row.Day, row.WindowStart = days.Day(start), tables.MicrosOf(start)
				rows = append(rows, row)
			}
		}
	}
	if len(rows) == 0 {
		return nil
	}
	_, err := rowfile.Write(r.job.Output, tables.FastRows, rows)
	return err
}
