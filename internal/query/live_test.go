package query_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tallyline/internal/query"
	"tallyline/internal/run"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

const liveConfig = `
meters: [{slug: m, eventType: e, aggregation: SUM, valueProperty: $.n, groupBy: {ad: $.ad}}]
quotas: [{meter: m, limit: 1000}]`

var noon = time.Date(2026, 3, 12, 12, 0, 0, 0, time.UTC)

// liveWriter writes rows as a live one does.
type liveWriter struct {
	run.Setup
	writer warehouse.Writer
}

func newStream(t *testing.T, s run.Setup) *liveWriter {
	w := fixture.Must(s.Warehouse.Lock(t.Context(), tables.Stream, warehouse.SettingsOf(s.Config), nil))(t)
	t.Cleanup(func() { _ = w.Close() })
	running := tables.Run{RunID: fmt.Sprint("stream-", rand.Int()), State: tables.Running}
	fixture.Check(t, w.Publish(t.Context(), nil, &tables.Catalog{Runs: []tables.Run{running}}))
	return &liveWriter{s, w}
}

func (s *liveWriter) row(minutesAgo int, tenant, ad string, events int64) tables.Usage {
	at := noon.Add(-time.Duration(minutesAgo) * time.Minute).UnixNano()
	return tables.Usage{
		RunID:       "stream-1",
		Lineage:     "1",
		Meter:       "m",
		Aggregation: "SUM",
		Day:         s.Config.Calendar().Day(at),
		WindowStart: tables.MicrosOf(at),
		TenantID:    tenant,
		Dimensions:  `{"ad":"` + ad + `"}`,
		Events:      events,
		Value:       tables.Number(decimal.FromInt(100 - events).AppendBytes(nil)),
	}
}

func (s *liveWriter) write(t *testing.T, rows ...tables.Usage) {
	fixture.Check(t, s.Warehouse.Append(t.Context(), func(dir string) ([]tally.Output, error) {
		path, err := rowfile.Write(dir, tables.FastRows, rows)
		return []tally.Output{{Table: tables.FastRows.Name, Path: path}}, err
	}))
}

func newAnswers(t *testing.T, s run.Setup, brief bool) *query.Answers {
	a := query.New(s.Config, s.Warehouse, query.Options{Brief: brief, Now: func() time.Time { return noon }})
	t.Cleanup(func() { fixture.Check(t, a.Close()) })
	return a
}

func byTenant(t *testing.T, a *query.Answers, last time.Duration) (rows [][]string) {
	t.Helper()
	question := query.UsageQuestion{
		Selection: query.Selection{Meter: "m", Last: last},
		GroupBy:   []string{query.TenantKey},
	}
	for _, row := range fixture.Must(a.Usage(t.Context(), question))(t).Rows {
		rows = append(rows, []string{*row.Group[query.TenantKey], fmt.Sprint(row.Value)})
	}
	return rows
}

func quotas(t *testing.T, a *query.Answers) (rows [][]string) {
	t.Helper()
	for _, row := range fixture.Must(a.Quotas(t.Context(), query.QuotaQuestion{}))(t).Rows {
		rows = append(rows, []string{row.Tenant, fmt.Sprint(row.Used)})
	}
	slices.SortFunc(rows, slices.Compare)
	return rows
}

func same(t *testing.T, what string, want, got [][]string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// Revisions come out of order, files are merged, and later streams take windows over.
func TestAnswersFollowAStreamAsTheViewsDo(t *testing.T) {
	random := fixture.Random()
	s := newStream(t, fixture.Setup(t, liveConfig))
	kept := newAnswers(t, s.Setup, false)
	brief := newAnswers(t, s.Setup, true)
	var others sync.WaitGroup
	defer others.Wait()
	for step := range 80 {
		var rows []tables.Usage
		for range 1 + random.IntN(6) {
			minutesAgo := model.Pick(random, 0, 0, 1, 3, 25, 800)
			tenant := fmt.Sprint("t", random.IntN(3))
			ad := fmt.Sprint(random.IntN(3))
			row := s.row(minutesAgo, tenant, ad, random.Int64N(int64(step+2)))
			stream := 1 + random.IntN(1+step/30)
			row.RunID = fmt.Sprint("stream-", stream)
			row.Lineage = fmt.Sprint(min(stream, 2))
			rows = append(rows, row)
		}
		s.write(t, rows...)
		fixture.Check(t, s.writer.Compact(t.Context()))
		others.Go(func() {
			question := query.TopQuestion{Selection: query.Selection{Meter: "m", Last: time.Minute}, By: "ad"}
			if _, err := kept.Top(t.Context(), question); err != nil {
				t.Error(err)
			}
		})
		if step%13 != 1 {
			continue
		}
		const byView = "SELECT tenant_id, SUM(value) FROM usage GROUP BY 1 ORDER BY 1"
		want := fixture.Must(model.Rows(t.Context(), s.Warehouse, byView))(t)
		same(t, "from memory", want, byTenant(t, kept, 24*time.Hour))
		same(t, "by SQL", want, byTenant(t, brief, 24*time.Hour))
		same(t, "running totals", want, quotas(t, brief))
		// Totals that are kept up in the background may be behind, but must say so and catch up.
		for written := time.Now(); ; time.Sleep(50 * time.Millisecond) {
			waited := time.Since(written)
			report := fixture.Must(kept.Quotas(t.Context(), query.QuotaQuestion{}))(t)
			if noon.Sub(report.AsOf) <= waited {
				break
			}
		}
		same(t, "running totals from memory", want, quotas(t, kept))
	}
}

func TestAQuestionOpensNoFileOutsideItsRange(t *testing.T) {
	s := newStream(t, fixture.Setup(t, liveConfig))
	s.write(t, s.row(90, "old", "1", 1))
	old := fixture.Must(filepath.Glob(filepath.Join(s.Warehouse.Location(), "live", "fast_rows", "*")))(t)[0]
	s.write(t, s.row(0, "new", "1", 1))
	askers := []*query.Answers{newAnswers(t, s.Setup, false), newAnswers(t, s.Setup, true)}
	for range 2 { // the first round reads its footer
		for _, a := range askers {
			same(t, "the last hour", [][]string{{"new", "99"}}, byTenant(t, a, time.Hour))
		}
		fixture.Check(t, os.WriteFile(old, []byte("damaged"), 0o666))
	}
	for _, a := range askers {
		_, err := a.Usage(t.Context(), query.UsageQuestion{Selection: query.Selection{Meter: "m", Last: 2 * time.Hour}})
		if err == nil || !strings.Contains(err.Error(), filepath.Base(old)) {
			t.Errorf("a range with the damaged file gave %v", err)
		}
	}
}

func TestManyRowsAreReadApartFromOtherQuestions(t *testing.T) {
	s := newStream(t, fixture.Setup(t, liveConfig))
	var rows []tables.Usage
	for i := range 60_000 {
		rows = append(rows, s.row(i/1000, "a", fmt.Sprint(i%1000), 99))
	}
	s.write(t, rows...)
	a := newAnswers(t, s.Setup, false)
	for i := range 4 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			same(t, "the last hour", [][]string{{"a", "60000"}}, byTenant(t, a, time.Hour))
		})
	}
}

func TestAWarehouseThatComesGoesAndComesAnew(t *testing.T) {
	setup := fixture.Setup(t, liveConfig)
	a := newAnswers(t, setup, false)
	for _, tenant := range []string{"first", "second"} {
		_, err := a.Check(t.Context(), query.CheckQuestion{Meter: "m", Tenant: tenant})
		if !errors.As(err, new(*warehouse.AbsentError)) {
			t.Fatalf("without a warehouse: %v", err)
		}
		s := newStream(t, setup)
		s.write(t, s.row(0, tenant, "1", 1))
		same(t, "usage", [][]string{{tenant, "99"}}, byTenant(t, a, time.Hour))
		for len(quotas(t, a)) == 0 {
			time.Sleep(50 * time.Millisecond)
		}
		same(t, "quotas", [][]string{{tenant, "99"}}, quotas(t, a))
		fixture.Check(t, errors.Join(s.writer.Close(), os.RemoveAll(setup.Warehouse.Location())))
	}
}

func TestUsageWithoutAValueIsUnknownAndNotAllowed(t *testing.T) {
	s := newStream(t, fixture.Setup(t, liveConfig))
	huge := tables.Number(fixture.Must(decimal.Parse([]byte("9e19")))(t).AppendBytes(nil))
	rows := []tables.Usage{
		s.row(0, "fine", "1", 1),
		s.row(0, "huge", "1", 1),
		s.row(1, "huge", "1", 1),
		s.row(90, "other", "1", 1),
		s.row(90, "overflowed", "1", 1),
	}
	rows[1].Value = huge
	rows[2].Value = huge
	rows[3].Aggregation = "MAX"
	rows[4].Value = nil
	s.write(t, rows...)
	for _, brief := range []bool{false, true} {
		a := newAnswers(t, s.Setup, brief)
		want := [][]string{{"fine", "99"}, {"huge", "<nil>"}, {"other", "<nil>"}, {"overflowed", "<nil>"}}
		same(t, "the last hour", want[:2], byTenant(t, a, time.Hour))
		same(t, "the last two", want, byTenant(t, a, 2*time.Hour))
		first := query.TopQuestion{Selection: query.Selection{Meter: "m", Last: time.Hour}, N: 1}
		top := fixture.Must(a.Top(t.Context(), first))(t)
		same(t, "the first place", [][]string{{"huge"}}, [][]string{{*top.Rows[0].Key}})
		same(t, "quotas", want, quotas(t, a))
		c := fixture.Must(a.Check(t.Context(), query.CheckQuestion{Meter: "m", Tenant: "huge"}))(t)
		if c.Allowed || c.State != query.Unknown {
			t.Errorf("the check gave %+v", c)
		}
	}
}

func TestAnAnswerSaysThatItsRangeHasAnotherDefinition(t *testing.T) {
	s := newStream(t, fixture.Setup(t, liveConfig))
	rows := []tables.Usage{s.row(0, "a", "1", 1), s.row(90, "b", "1", 1)}
	rows[0].Definition = s.Config.Definition(&s.Config.Meters[0])
	rows[1].Definition = "older"
	s.write(t, rows...)
	for _, brief := range []bool{false, true} {
		a := newAnswers(t, s.Setup, brief)
		for last, want := range map[time.Duration]bool{time.Hour: false, 2 * time.Hour: true} {
			selection := query.Selection{Meter: "m", Last: last, Tenant: "nobody"}
			usage := fixture.Must(a.Usage(t.Context(), query.UsageQuestion{Selection: selection}))(t)
			top := fixture.Must(a.Top(t.Context(), query.TopQuestion{Selection: selection}))(t)
			if usage.Redefined != want || top.Redefined != want {
				t.Errorf("the last %s (brief: %t): usage says %t, and top %t",
					last, brief, usage.Redefined, top.Redefined)
			}
		}
	}
}
