package compare

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"
	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"

	"tallyline/internal/testkit/beamtest"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

func init() {
	register.Function2x0(spellRows)
	register.Emitter1[string]()
}

func TestMain(m *testing.M) { beamtest.Main(m) }

// queryRow is a row of Params.Query.
type queryRow struct {
	Side        int32  `parquet:"side"`
	Meter       string `parquet:"meter"`
	Tenant      string `parquet:"tenant_id"`
	Unit        string `parquet:"unit"`
	Day         int32  `parquet:"day"`
	WindowStart int64  `parquet:"window_start"`
	Dimensions  string `parquet:"dimensions"`
	Value       []byte `parquet:"value"`
	Events      int64  `parquet:"events"`
	Reasons     string `parquet:"reasons"`
	N           int64  `parquet:"n"`
}

// row returns one side of a tenant's count in the first window.
func row(tenant string, side int32, count int64) queryRow {
	return queryRow{
		Side:        side,
		Meter:       "calls",
		Tenant:      tenant,
		Day:         int32(calendar.DayOf(beamtest.Start)),
		WindowStart: beamtest.Start.UnixMicro(),
		Dimensions:  "{}",
		Value:       decimal.FromInt(count).AppendBytes(nil),
		Events:      count,
	}
}

// expected says that a stream should have counted some events, and that others were late.
func expected(tenant string, count, late int64) queryRow {
	r := row(tenant, expectedSide, count)
	r.Reasons = fmt.Sprintf(`late {"late":"%d"}`, late)
	r.N = late
	return r
}

func spellRows(rows tables.Batch, emit func(string)) {
	for _, row := range rows.Divergence {
		emit(fmt.Sprintf("%s: %s %s", row.TenantID, row.Cause, row.Amounts))
	}
	for _, row := range rows.Findings {
		emit(row.TenantID + ": alarm")
	}
}

var firstWindow = calendar.Spans{{From: beamtest.At(0), To: beamtest.At(time.Minute)}}

// check runs both transforms, under a tolerance of 5% and 10 events.
func check(t *testing.T, meter Meter, rows []queryRow, want ...string) tally.Comparison {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sides.parquet")
	if err := parquet.WriteFile(path, rows); err != nil {
		t.Fatal(err)
	}
	const yaml = `reconcile: {tolerance: 0.05, minEvents: 10}
meters: [{slug: calls, eventType: call, aggregation: COUNT}]`
	c, err := config.Parse("", []byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	j := beamtest.Job(t, tables.Reconcile, yaml)
	j.Shards = 2
	params := Params{Meters: map[string]*Meter{"calls": &meter}, Limits: c.Reconcile}

	p, s := beam.NewPipelineWithRoot()
	found := Judge(s, j, params, Read(s, j, params, []string{path}))
	passert.EqualsList(s, beam.ParDo(s, spellRows, found), want)
	ptest.RunAndValidate(t, p)
	return beamtest.Report(t, j).Comparison
}

func TestACauseMustAccountForTheWholeDifference(t *testing.T) {
	agreeing := row("same", bothSides, 5)
	agreeing.N = 3
	uncovered := row("uncovered", finalSide, 1)
	uncovered.WindowStart += time.Minute.Microseconds()
	found := check(t, Meter{Windows: firstWindow, Additive: true}, []queryRow{
		agreeing, uncovered,
		row("late", fastSide, 8), row("late", finalSide, 10), expected("late", 8, 2),
		row("lost", fastSide, 7), row("lost", finalSide, 10), expected("lost", 8, 2),
		row("hidden", fastSide, 10), row("hidden", finalSide, 10), expected("hidden", 8, 2),
		row("invented", fastSide, 1),
	},
		`late: late {"late":"2"}`,
		// Only 2 of the 10 - 7 = 3 were late.
		`lost: unexplained {"unexplained":"3"}`, "lost: alarm",
		// The values agree, but the stream should have had 8.
		`hidden: unexplained {"unexplained":"0"}`, "hidden: alarm",
		`invented: unexplained {"unexplained":"-1"}`, "invented: alarm",
	)

	// Three series agree, and four differ.
	want := map[string]int64{"late": 1, "unexplained": 3}
	if diff := cmp.Diff(want, found.Causes); diff != "" || found.Compared != 7 || found.Agreeing() != 3 {
		t.Errorf("compared %d; causes (-want +got):\n%s", found.Compared, diff)
	}
}

func TestExplainedDifferencesAlarmOnlyPastBothLimits(t *testing.T) {
	check(t, Meter{Windows: firstWindow, Additive: true}, []queryRow{
		row("few", fastSide, 10), row("few", finalSide, 20), expected("few", 10, 10),
		row("small", fastSide, 380), row("small", finalSide, 400), expected("small", 380, 20),
		row("both", fastSide, 379), row("both", finalSide, 400), expected("both", 379, 21),
	},
		`few: late {"late":"10"}`,   // 50%, but no more than 10 events
		`small: late {"late":"20"}`, // 20 / 400 is just 5%
		`both: late {"late":"21"}`, "both: alarm",
	)
}

func TestAChangedDefinitionIsACauseOnlyWithARecount(t *testing.T) {
	rows := []queryRow{row("t", fastSide, 8), row("t", finalSide, 5), row("t", recountSide, 8)}
	meter := Meter{Windows: firstWindow, Redefined: firstWindow}
	check(t, meter, rows, `t: unexplained {"unexplained":"-3"}`, "t: alarm")

	// The stream's rules give 8 on the backfill's files too, so 5 - 8 is due to the definition.
	meter.Recounted = firstWindow
	check(t, meter, rows, `t: definition {"definition":"-3"}`)
}
