package pipelines

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/io/warehouse/sink"
	"tallyline/pipelines/claims"
	"tallyline/schemas/calendar"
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
}

// Reconcile compares fast with final numbers in the windows of a range that both cover.
func (s Setup) Reconcile(ctx context.Context, span calendar.Span) (found *Reconciliation, err error) {
	// Unlike the other runs, this one has no reason to make a warehouse.
	reader, err := s.Warehouse.Read(ctx)
	if err != nil {
		return nil, err
	}
	if err := reader.Close(); err != nil {
		return nil, err
	}
	err = s.withRun(ctx, tables.Reconcile, func(r *run) error {
		found, err = r.reconcile(ctx, cmp.Or(span, calendar.Always))
		return err
	})
	return found, err
}

func (r *run) reconcile(ctx context.Context, span calendar.Span) (*Reconciliation, error) {
	found := &Reconciliation{RunID: r.row.RunID}
	params, err := r.export(ctx, span, found)
	if err == nil && len(params.Files) > 0 {
		pipeline, s := beam.NewPipelineWithRoot()
		sink.Write(s, r.job, "divergence", compare.Files(s, r.job, params))
		err = r.execute(ctx, pipeline)
	}
	if err != nil {
		return nil, r.fail(ctx, err, nil, &tables.Ledger{})
	}
	found.Comparison = tally.Comparison{Causes: map[string]int64{}, Findings: []tally.Finding{}}
	found.Add(&r.report.Comparison)
	slices.SortFunc(found.Findings, func(a, b tally.Finding) int {
		return cmp.Or(cmp.Compare(b.Unexplained, a.Unexplained), cmp.Compare(b.FinalEvents-b.FastEvents, a.FinalEvents-a.FastEvents),
			cmp.Compare(a.Day, b.Day), cmp.Compare(a.Meter, b.Meter), cmp.Compare(a.TenantID, b.TenantID), cmp.Compare(a.Unit, b.Unit))
	})
	book, days := claims.Open(r.row, r.before.Claims), r.Config.Calendar()
	for meter, windows := range params.Windows {
		for _, compared := range windows {
			for _, day := range days.Days(compared) {
				book.Claim(meter, day, days.Span(day).Intersect(span), "")
			}
		}
	}
	return found, r.publish(ctx, tables.Published, r.report.Outputs, &tables.Ledger{Claims: book.Revised()})
}

// export finds the windows that both sides cover, and writes their current rows into files.
func (r *run) export(ctx context.Context, span calendar.Span, found *Reconciliation) (compare.Params, error) {
	params := compare.Params{Windows: map[string]calendar.Spans{}, Limits: r.Config.Reconcile}
	reader, err := r.Warehouse.Read(ctx)
	if err != nil {
		return params, err
	}
	defer reader.Close()
	covered, err := coverage(ctx, reader, span)
	if err != nil {
		return params, err
	}
	var all []calendar.Span
	for _, meter := range r.Config.Slugs() {
		fast, final := calendar.Union(covered[tables.Stream][meter]...), calendar.Union(covered[tables.Backfill][meter]...)
		both, window := fast.Intersect(final), int64(r.Config.Window)
		params.Windows[meter], all = both, append(all, both.Hull())
		found.Windows += both.Length() / window
		found.OnlyFast += (fast.Length() - both.Length()) / window
		found.OnlyFinal += (final.Length() - both.Length()) / window
	}
	hull := calendar.Union(all...).Hull()
	if r.setRange(hull); hull.Empty() {
		return params, nil
	}
	days, dir := r.Config.Calendar(), filepath.Join(r.writer.Staging(), "sides")
	inHull := fmt.Sprintf("day BETWEEN '%s' AND '%s' AND window_start >= '%s' AND window_start < '%s'",
		days.Day(hull.From), days.Day(hull.To-1), instant.Format(hull.From), instant.Format(hull.To))
	if err := reader.Export(ctx, compare.Query(inHull), dir); err != nil {
		return params, err
	}
	exported, err := rowfile.List(dir)
	for _, file := range exported {
		params.Files = append(params.Files, file.Path)
	}
	return params, err
}

// coverage returns the covered windows within a span, by kind of run and meter.
func coverage(ctx context.Context, reader warehouse.Reader, within calendar.Span) (map[string]map[string][]calendar.Span, error) {
	covered := map[string]map[string][]calendar.Span{tables.Stream: {}, tables.Backfill: {}}
	const query = "SELECT kind, meter, covered_from, covered_to FROM coverage WHERE kind IN ('stream', 'backfill')"
	return covered, reader.Query(ctx, query, func([]string) error { return nil }, func(row []warehouse.Cell) error {
		from, fromErr := time.Parse(time.RFC3339, row[2].Text)
		to, toErr := time.Parse(time.RFC3339, row[3].Text)
		ofKind, meter := covered[row[0].Text], row[1].Text
		ofKind[meter] = append(ofKind[meter], calendar.Span{From: from.UnixNano(), To: to.UnixNano()}.Intersect(within))
		return cmp.Or(fromErr, toErr)
	})
}
