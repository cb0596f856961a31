// Package reconcile compares fast with final numbers, and reports what differs.
package reconcile

import (
	"cmp"
	"context"
	"path/filepath"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/pipelines"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/compare"
)

// Reconciliation is what a reconcile found. Windows are counted once for each meter.
type Reconciliation struct {
	// RunID is the run's id.
	RunID string `json:"run_id"`
	tally.Comparison
	// Windows counts the windows that both sides cover, once for each meter.
	Windows int64 `json:"windows"`
	// OnlyFast counts the windows that only a stream covers.
	OnlyFast int64 `json:"windows_only_fast"`
	// OnlyFinal counts the windows that only a backfill covers.
	OnlyFinal int64 `json:"windows_only_final"`
	// Uncompared is the final numbers that no stream covered. With `--pending` it is about all days.
	Uncompared claims.Uncompared `json:"uncompared"`
	// Days lists the days that `--pending` found.
	Days []string `json:"days,omitempty"`
	// Retired lists streamed meters that were not compared because the config lacks them.
	Retired []string `json:"meters_left_out,omitempty"`
	// Unproven lists what could not be recounted.
	Unproven []Unproven `json:"unproven,omitempty"`
	// Alerted counts the findings sent to the webhook.
	Alerted int `json:"alerted"`
	// AlertError says why any were not sent. The next reconcile tries again.
	AlertError string `json:"alert_error,omitempty"`
}

// Run compares fast with final numbers in the windows of a range that both cover. Where a stream
// had other rules it reads the backfill's files again, and also looks for them among moved.
func Run(ctx context.Context, s run.Setup, span calendar.Span, moved ...files.File) (found *Reconciliation, err error) {
	err = s.WithExistingRun(ctx, tables.Reconcile, func(r *run.Run) error {
		span = cmp.Or(span, calendar.Always)
		found, err = reconcile(ctx, r, calendar.Spans{span}, span, moved)
		return err
	})
	return found, err
}

// reconcile compares the windows asked for. Within the span measured it also counts the final
// numbers that it cannot compare.
func reconcile(
	ctx context.Context, r *run.Run, asked calendar.Spans, measured calendar.Span, moved []files.File,
) (*Reconciliation, error) {
	cov := coverageOf(r.Config, r.Row, r.Before.Claims, asked)
	r.SetRange(cov.hull)
	unproven, err := recountAll(ctx, r, cov, moved)
	if err != nil {
		return nil, r.Fail(ctx, err, nil, &tables.Catalog{})
	}
	if err := compareSides(ctx, r, cov); err != nil {
		return nil, r.Fail(ctx, err, nil, &tables.Catalog{})
	}
	uncompared, err := countUncompared(ctx, r.Warehouse, r.Config, measured)
	if err != nil {
		return nil, r.Fail(ctx, err, nil, &tables.Catalog{})
	}

	window := int64(r.Config.Window)
	found := &Reconciliation{
		RunID: r.Row.RunID,
		// JSON shows these as empty, and not as null.
		Comparison: tally.Comparison{
			Causes:    map[string]int64{},
			Findings:  []tally.Difference{},
			Explained: []tally.Difference{},
		},
		Windows:    cov.both / window,
		OnlyFast:   cov.onlyFast / window,
		OnlyFinal:  cov.onlyFinal / window,
		Uncompared: uncompared,
		Retired:    cov.retired,
		Unproven:   unproven,
	}
	found.Add(&r.Report.Comparison)
	sent, err := sendAlerts(ctx, r.Config.Alerts.Webhook, r.Before.Alerts, found)
	found.Alerted = len(sent)
	if err != nil {
		found.AlertError = err.Error()
	}
	catalog := &tables.Catalog{Claims: cov.claimSet.Revised(), Alerts: sent}
	return found, r.Publish(ctx, tables.Published, r.Report.Outputs, catalog)
}

// compareSides exports the rows of the windows that both sides cover, and runs the pipeline on them.
func compareSides(ctx context.Context, r *run.Run, cov *coverage) error {
	if cov.hull.Empty() {
		return nil
	}
	params := compare.Params{Meters: cov.meters, Limits: r.Config.Reconcile}
	windows := cov.asked.Intersect(calendar.Spans{cov.hull})
	dir := filepath.Join(r.Writer.Staging(), "sides")
	err := r.ReadDaysOf(ctx, windows.Hull(), func(reader warehouse.Reader) error {
		query := params.Query(reader.Dialect(), run.WithinAny(r.Config.Calendar(), windows))
		return reader.Export(ctx, query, dir)
	})
	if err != nil {
		return err
	}
	exported, err := rowfile.List(dir)
	if err != nil || len(exported) == 0 {
		return err
	}
	var paths []string
	for _, file := range exported {
		paths = append(paths, file.Path)
	}
	shared, err := r.Share(paths)
	if err != nil {
		return err
	}
	return r.Execute(ctx, pipelines.Reconcile(r.Job, params, shared))
}

func countUncompared(
	ctx context.Context, house warehouse.Warehouse, c *config.Config, span calendar.Span,
) (claims.Uncompared, error) {
	reader, err := house.Read(ctx)
	if err != nil {
		return claims.Uncompared{}, err
	}
	defer reader.Close()
	return claims.OnlyFinal(ctx, reader, c, span)
}
