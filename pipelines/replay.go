package pipelines

import (
	"context"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/transforms/replay"
)

// Replay streams files in order of arrival, and publishes their fast numbers when they end.
func (s Setup) Replay(ctx context.Context, in Input) (summary *Summary, err error) {
	err = s.withRun(ctx, tables.Stream, func(r *run) error {
		summary, err = r.replay(ctx, in)
		return err
	})
	if err == nil {
		s.alertAfterRun(ctx)
	}
	return summary, err
}

func (r *run) replay(ctx context.Context, in Input) (*Summary, error) {
	r.job.TakesJunk = in.MaxRejectRate >= 1
	err := r.execute(ctx, usage(r.Config, r.job, func(s beam.Scope) (events, rejects, marks beam.PCollection) {
		events, rejects = replay.Files(s, r.job, in.Files, r.folder("scratch"))
		return events, rejects, marks
	}))
	if err != nil {
		return nil, r.fail(ctx, err, nil, &tables.Ledger{})
	}
	var earlier []calendar.Span
	for _, claim := range r.before.Claims {
		if claim.Kind == tables.Stream {
			earlier = append(earlier, claim.Span())
		}
	}
	covered := calendar.Union(earlier...)
	if err := r.supersede(covered); err != nil {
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
	var touched, claimed []calendar.Span
	for start, onTime := range r.report.Windows {
		window := calendar.Span{From: start, To: start + int64(r.Config.Window)}
		// Late events leave an earlier stream its window, and so its rules.
		if touched = append(touched, window); onTime || !covered.Contains(start) {
			claimed = append(claimed, window)
		}
	}
	summary := r.summarise(r.report.Total(func(calendar.Day) bool { return true }), calendar.Union(touched...).Hull())
	if err := r.vet(ctx, summary, in, outputs); err != nil {
		return summary, err
	}
	ledger := &tables.Ledger{Sources: r.sources(in), Claims: r.row.StreamClaims(r.Config, calendar.Union(claimed...)), Limits: r.changedLimits()}
	if err := r.publish(ctx, tables.Published, r.withoutOldDetail(outputs), ledger); err != nil {
		return nil, err
	}
	return summary, nil
}

// supersede makes the replay the last to have written to each window in which it saw records on
// time, with a row of no events. Else an earlier stream's numbers would stay where a meter now has none.
func (r *run) supersede(covered calendar.Spans) error {
	var rows []tables.Usage
	days := r.Config.Calendar()
	for i := range r.Config.Meters {
		row := tables.Usage{RunID: r.row.RunID, Meter: r.Config.Meters[i].Slug, Lineage: r.job.Lineage(r.Config, &r.Config.Meters[i])}
		for start, onTime := range r.report.Windows {
			if onTime && covered.Contains(start) {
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
