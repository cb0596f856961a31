// Package reconcile compares fast with final numbers, and reports what differs.
package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/io/files"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/io/warehouse/sink"
	"tallyline/io/webhook"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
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
	// Uncompared is the final numbers in windows that no stream covered.
	Uncompared claims.Uncompared `json:"uncompared"`
	// Days is the days that were pending, if only those were asked for.
	Days []string `json:"days,omitempty"`
	// Retired is the meters that a stream has counted, and that are not compared because the config lacks them.
	Retired  []string   `json:"meters_left_out,omitempty"`
	Unproven []Unproven `json:"unproven,omitempty"`
	// Alerted counts the findings sent to the webhook. The next reconcile sends those that failed.
	Alerted    int    `json:"alerted"`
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

// reconcile compares the windows asked for, and measures the final numbers within a span that it cannot compare.
func reconcile(
	ctx context.Context, r *run.Run, asked calendar.Spans, measured calendar.Span, moved []files.File,
) (*Reconciliation, error) {
	found := &Reconciliation{RunID: r.Row.RunID}
	shared := overlapOf(r, asked, found)
	recounted, unproven, err := recountAll(ctx, r, shared.redefined, moved)
	r.SetRange(shared.hull)
	if err == nil && !shared.hull.Empty() {
		for slug, windows := range recounted {
			shared.meters[slug].Recounted = windows
		}
		params := compare.Params{Meters: shared.meters, Limits: r.Config.Reconcile}
		err = compareSides(ctx, r, params, asked.Intersect(calendar.Spans{shared.hull}))
	}
	if err == nil {
		found.Uncompared, err = countUncompared(ctx, r.Setup, measured)
	}
	if err != nil {
		return nil, r.Fail(ctx, err, nil, &tables.Catalog{})
	}
	found.Comparison = tally.Comparison{Causes: map[string]int64{}, Findings: []tally.Difference{}, Explained: []tally.Difference{}}
	found.Add(&r.Report.Comparison)
	found.Unproven = unproven
	return found, r.Publish(ctx, tables.Published, r.Report.Outputs, &tables.Catalog{Claims: shared.book.Revised(), Alerts: sendAlerts(ctx, r, found)})
}

func countUncompared(ctx context.Context, s run.Setup, span calendar.Span) (claims.Uncompared, error) {
	reader, err := s.Warehouse.Read(ctx)
	if err != nil {
		return claims.Uncompared{}, err
	}
	defer reader.Close()
	return claims.OnlyFinal(ctx, reader, s.Config, span)
}

// overlap is the windows that both sides cover.
type overlap struct {
	meters    map[string]*compare.Meter
	hull      calendar.Span
	redefined []redefinition
	book      *claims.Book // with the reconcile's claims on them
}

// overlapOf goes by the claims. The rows are read after those, so they are at least as complete.
func overlapOf(r *run.Run, asked calendar.Spans, found *Reconciliation) overlap {
	o := overlap{meters: map[string]*compare.Meter{}, book: claims.Open(r.Row, r.Before.Claims)}
	fast := claims.Streamed(r.Before.Claims)
	final := map[string][]tables.Claim{}
	for _, claim := range claims.Current(tables.Backfill, r.Before.Claims).All() {
		final[claim.Meter] = append(final[claim.Meter], claim)
	}
	for _, m := range r.Config.Meters {
		streamed := fast[m.Slug].All().Intersect(asked)
		backfilled := int64(0)
		var both, redefined []calendar.Span
		for _, span := range asked {
			o.book.Release(m.Slug, span)
		}
		slices.SortFunc(final[m.Slug], func(a, b tables.Claim) int { return cmp.Compare(a.From, b.From) })
		for _, claim := range final[m.Slug] {
			claimed := asked.Intersect(calendar.Spans{claim.Span()})
			shared := claimed.Intersect(streamed)
			backfilled += claimed.Length()
			if len(shared) == 0 {
				continue
			}
			both = append(both, shared...)
			o.book.Claim(r.Row.Claim(tables.Rules{Slug: m.Slug, Basis: claim.RunID}, claim.Day, shared.Hull()))
			for rules, windows := range fast[m.Slug] {
				windows = windows.Intersect(claimed)
				if rules != claim.FastRules && len(windows) > 0 {
					o.redefined = append(o.redefined, redefinition{claim, rules, windows})
					redefined = append(redefined, windows...)
				}
			}
		}
		meter := &compare.Meter{Windows: calendar.Union(both...), Redefined: calendar.Union(redefined...), Additive: m.Aggregation == config.Count || m.Aggregation == config.Sum}
		o.meters[m.Slug], o.hull = meter, calendar.Union(o.hull, meter.Windows.Hull()).Hull()
		compared := meter.Windows.Length()
		window := int64(r.Config.Window)
		found.Windows += compared / window
		found.OnlyFast += (streamed.Length() - compared) / window
		found.OnlyFinal += (backfilled - compared) / window
	}
	for _, slug := range slices.Sorted(maps.Keys(fast)) {
		if o.meters[slug] == nil && len(fast[slug].All().Intersect(asked)) > 0 {
			found.Retired = append(found.Retired, slug)
		}
	}
	return o
}

func compareSides(ctx context.Context, r *run.Run, params compare.Params, windows calendar.Spans) error {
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
	for _, file := range exported {
		params.Files = append(params.Files, file.Path)
	}
	if params.Files, err = r.Share(params.Files); err != nil {
		return err
	}
	pipeline, s := beam.NewPipelineWithRoot()
	sink.List(s, r.Job, sink.Write(s, r.Job, "divergence", compare.Files(s, r.Job, params)))
	return r.Execute(ctx, pipeline)
}

// alert is what the webhook gets. Its text names no tenant, so a chat has nothing to interpret.
type alert struct {
	Text     string             `json:"text"`
	RunID    string             `json:"run_id"`
	Findings []tally.Difference `json:"findings"`
}

// sendAlerts sends the findings that no earlier run has, and returns those that arrived.
func sendAlerts(ctx context.Context, r *run.Run, found *Reconciliation) (sent []tables.Alert) {
	const perPost = 100
	known := map[string]bool{}
	for _, earlier := range r.Before.Alerts {
		known[earlier.Finding] = true
	}
	fresh := slices.DeleteFunc(slices.Clone(found.Findings), func(d tally.Difference) bool { return known[d.ID] || r.Config.Alerts.Webhook == "" })
	for part := range slices.Chunk(fresh, perPost) {
		text := fmt.Sprintf("Tallyline: fast and final numbers diverge. New findings of %s: %d. See the view divergence.", r.Row.RunID, len(fresh))
		if err := webhook.Post(ctx, r.Config.Alerts.Webhook, alert{Text: text, RunID: r.Row.RunID, Findings: part}); err != nil {
			found.AlertError = err.Error()
			break
		}
		for _, finding := range part {
			sent = append(sent, tables.Alert{RunID: r.Row.RunID, Finding: finding.ID})
		}
	}
	found.Alerted = len(sent)
	return sent
}
