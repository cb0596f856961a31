package pipelines

import (
	"context"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/warehouse/rowfile"
	"tallyline/pipelines/claims"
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
	return summary, err
}

func (r *run) replay(ctx context.Context, in Input) (*Summary, error) {
	err := r.execute(ctx, usage(r.Config, r.job, func(s beam.Scope) (events, rejects beam.PCollection) {
		return replay.Files(s, r.job, in.Files)
	}))
	if err != nil {
		return nil, r.fail(ctx, err, nil, &tables.Ledger{})
	}
	outputs, err := rowfile.List(r.job.Output)
	if err != nil {
		return nil, err
	}
	var windows []calendar.Span
	for start := range r.report.Windows {
		windows = append(windows, calendar.Span{From: start, To: start + int64(r.Config.Window)})
	}
	touched := calendar.Union(windows...)
	summary := r.summarise(r.report.Total(func(calendar.Day) bool { return true }), touched.Hull())
	if err := r.vet(ctx, summary, in, outputs); err != nil {
		return summary, err
	}
	ledger := &tables.Ledger{Sources: r.sources(in), Claims: claims.Stream(r.row, r.Config, touched)}
	if err := r.publish(ctx, tables.Published, outputs, ledger); err != nil {
		return nil, err
	}
	return summary, nil
}
