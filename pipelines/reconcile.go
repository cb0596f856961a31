package pipelines

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/warehouse/rowfile"
	"tallyline/io/warehouse/sink"
	"tallyline/io/webhook"
	"tallyline/pipelines/claims"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/compare"
)

// Reconciliation is what a reconcile found. Windows are counted once for each meter.
type Reconciliation struct {
	RunID string `json:"run_id"`
	tally.Comparison
	Windows   int64 `json:"windows"`
	OnlyFast  int64 `json:"windows_only_fast"`
	OnlyFinal int64 `json:"windows_only_final"`
	// Alerted counts the findings sent to the webhook. The next reconcile sends those that failed.
	Alerted    int    `json:"alerted"`
	AlertError string `json:"alert_error,omitempty"`
}

// withExistingRun is withRun for a command that has no reason to make a warehouse.
func (s Setup) withExistingRun(ctx context.Context, kind string, do func(*run) error) error {
	reader, err := s.Warehouse.Read(ctx)
	if err == nil {
		err = reader.Close()
	}
	if err != nil {
		return err
	}
	return s.withRun(ctx, kind, do)
}

// Reconcile compares fast with final numbers in the windows of a range that both cover.
func (s Setup) Reconcile(ctx context.Context, span calendar.Span) (found *Reconciliation, err error) {
	err = s.withExistingRun(ctx, tables.Reconcile, func(r *run) error {
		found, err = r.reconcile(ctx, cmp.Or(span, calendar.Always))
		return err
	})
	return found, err
}

func (r *run) reconcile(ctx context.Context, span calendar.Span) (*Reconciliation, error) {
	found := &Reconciliation{RunID: r.row.RunID}
	params, hull := r.comparable(span, found)
	if r.setRange(hull); !hull.Empty() {
		if err := r.compare(ctx, params, hull); err != nil {
			return nil, r.fail(ctx, err, nil, &tables.Ledger{})
		}
	}
	found.Comparison = tally.Comparison{Causes: map[string]int64{}, Findings: []tally.Difference{}, Explained: []tally.Difference{}}
	found.Add(&r.report.Comparison)
	book, days := claims.Open(r.row, r.before.Claims), r.Config.Calendar()
	for slug, meter := range params.Meters {
		for _, compared := range meter.Windows {
			for _, day := range days.Days(compared) {
				book.Claim(r.row.Claim(tables.Rules{Slug: slug}, day, days.Span(day).Intersect(span)))
			}
		}
	}
	return found, r.publish(ctx, tables.Published, r.report.Outputs, &tables.Ledger{Claims: book.Revised(), Alerts: r.alert(ctx, found)})
}

// comparable finds the windows that both sides cover. The rows are read after these claims, so they
// are at least as complete.
func (r *run) comparable(span calendar.Span, found *Reconciliation) (compare.Params, calendar.Span) {
	params := compare.Params{Meters: map[string]*compare.Meter{}, Limits: r.Config.Reconcile}
	var all []calendar.Span
	fast, final := claims.Coverage(tables.Stream, r.before.Claims), claims.Coverage(tables.Backfill, r.before.Claims)
	for _, m := range r.Config.Meters {
		meter := &compare.Meter{Additive: m.Aggregation == config.Count || m.Aggregation == config.Sum}
		streamed, backfilled := fast[m.Slug].All().Intersect(calendar.Spans{span}), final[m.Slug].All().Intersect(calendar.Spans{span})
		meter.Windows = streamed.Intersect(backfilled)
		meter.Redefined = meter.Windows
		for rules, windows := range fast[m.Slug] {
			meter.Redefined = meter.Redefined.Without(windows.Intersect(final[m.Slug][rules]))
		}
		both, window := meter.Windows.Length(), int64(r.Config.Window)
		params.Meters[m.Slug], all = meter, append(all, meter.Windows.Hull())
		found.Windows += both / window
		found.OnlyFast += (streamed.Length() - both) / window
		found.OnlyFinal += (backfilled.Length() - both) / window
	}
	return params, calendar.Union(all...).Hull()
}

// within returns SQL that holds for the rows of some windows.
func within(days calendar.Calendar, span calendar.Span) string {
	return fmt.Sprintf("day BETWEEN '%s' AND '%s' AND window_start >= '%s' AND window_start < '%s'",
		days.Day(span.From), days.Day(span.To-1), instant.Format(span.From), instant.Format(span.To))
}

func (r *run) compare(ctx context.Context, params compare.Params, hull calendar.Span) error {
	reader, err := r.Warehouse.Read(ctx)
	if err != nil {
		return err
	}
	dir := filepath.Join(r.writer.Staging(), "sides")
	if err := cmp.Or(reader.Export(ctx, compare.Query(within(r.Config.Calendar(), hull)), dir), reader.Close()); err != nil {
		return err
	}
	exported, err := rowfile.List(dir)
	if err != nil || len(exported) == 0 {
		return err
	}
	for _, file := range exported {
		params.Files = append(params.Files, file.Path)
	}
	if params.Files, err = r.share(params.Files); err != nil {
		return err
	}
	pipeline, s := beam.NewPipelineWithRoot()
	sink.Write(s, r.job, "divergence", compare.Files(s, r.job, params))
	return r.execute(ctx, pipeline)
}

// alert is what the webhook gets. Its text names no tenant, so a chat has nothing to interpret.
type alert struct {
	Text     string             `json:"text"`
	RunID    string             `json:"run_id"`
	Findings []tally.Difference `json:"findings"`
}

// alert sends the findings that no earlier run has, and returns those that arrived.
func (r *run) alert(ctx context.Context, found *Reconciliation) (sent []tables.Alert) {
	const perPost = 100
	known := map[string]bool{}
	for _, earlier := range r.before.Alerts {
		known[earlier.Finding] = true
	}
	fresh := slices.DeleteFunc(slices.Clone(found.Findings), func(d tally.Difference) bool { return known[d.ID] || r.Config.Alerts.Webhook == "" })
	for part := range slices.Chunk(fresh, perPost) {
		text := fmt.Sprintf("Tallyline: fast and final numbers diverge. New findings of %s: %d. See the view divergence.", r.row.RunID, len(fresh))
		if err := webhook.Post(ctx, r.Config.Alerts.Webhook, alert{Text: text, RunID: r.row.RunID, Findings: part}); err != nil {
			found.AlertError = err.Error()
			break
		}
		for _, finding := range part {
			sent = append(sent, tables.Alert{RunID: r.row.RunID, Finding: finding.ID})
		}
	}
	found.Alerted = len(sent)
	return sent
}
