package reconcile_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tallyline/internal/backfill"
	"tallyline/internal/claims"
	"tallyline/internal/reconcile"
	"tallyline/internal/testkit/fixture"
	"tallyline/internal/testkit/model"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
)

func changed(t *testing.T, oldNew ...string) *config.Config {
	return fixture.Must(config.Parse("", []byte(strings.NewReplacer(oldNew...).Replace(model.Config))))(t)
}

func TestChangedRulesLeaveNothingUnexplained(t *testing.T) {
	fixture.EachSeed(t, func(t *testing.T, random *rand.Rand) {
		s := fixture.NewSetup(t, 1+random.IntN(2))
		dir := fixture.Scattered(t, random, model.History(random, 2500, fixture.Everything))
		replay(t, s, dir)
		s.Config = changed(t,
			"allowedLateness: 2m", "allowedLateness: 30s",
			"fastHorizon: 10m", "fastHorizon: 1h",
			"lt: 400", "ge: 400",
			"$.quantity, groupBy: {region: $.dimensions.region}", "$.quantity")
		fixture.Backfill(t, s, dir)
		found := reconcileAll(t, s)
		redefined := map[string]bool{}
		for key, row := range divergence(t, s) {
			if row.cause == "unexplained" {
				t.Fatalf("%+v is unexplained: %+v; unproven: %+v", key, row, found.Unproven)
			}
			if strings.Contains(row.cause, "definition") {
				redefined[key.Meter] = true
			}
		}
		fixture.Equal(t, "meters whose definition is a cause", map[string]bool{"calls": true, "SUM": true}, redefined)
	})
}

func TestARecountNeedsItsFilesOnce(t *testing.T) {
	withStatus := func(tenant, key, status string) model.Record {
		r := fixture.CallAt(tenant, key, 0, time.Second)
		r.Status = status
		return r
	}
	streamed := []model.Record{
		withStatus("whole", "a", "200"),
		withStatus("whole", "b", "500"),
		withStatus("whole", "c", "500"),
	}
	s := fixture.NewSetup(t, 1)
	path := fixture.OneFile(t, append(streamed, withStatus("lossy", "d", "200")))
	replay(t, s, fixture.OneFile(t, streamed))
	s.Config = changed(t, "lt: 400", "ge: 400")
	fixture.Backfill(t, s, path)
	moved := filepath.Join(t.TempDir(), "renamed.jsonl")
	fixture.Check(t, os.Rename(path, moved))
	const query = "SELECT tenant_id, fast_value, final_value, amounts FROM divergence WHERE meter = 'calls' ORDER BY 1"

	unproven := [][]string{{"whole", "1", "2", `{"unexplained":"1"}`}}
	found := reconcileAll(t, s)
	fixture.Equal(t, "without the file", unproven, fixture.Rows(t, s, query))
	fixture.Equal(t, "why", []reconcile.Unproven{{
		Meters: []string{"calls"}, Days: []string{s.Config.Calendar().Day(model.Start.UnixNano()).String()},
		Reason: "files behind the final numbers have moved or changed: " + path + "; say where they are with --input",
	}}, found.Unproven)

	// The new filter drops the lost event, so that neither side has a row for it.
	proven := [][]string{{"lossy", "", "", `{"unexplained":"0"}`}, {"whole", "1", "2", `{"definition":"1"}`}}
	fixture.Must(reconcile.Run(t.Context(), s, calendar.Span{}, fixture.InputOf(t, moved).Files...))(t)
	fixture.Equal(t, "with the file", proven, fixture.Rows(t, s, query))
	fixture.Check(t, os.Remove(moved))
	reconcileAll(t, s)
	fixture.Equal(t, "once it is pruned", proven, fixture.Rows(t, s, query))
	final := fixture.Rows(t, s, "SELECT tenant_id, value FROM usage WHERE meter = 'calls'")
	fixture.Equal(t, "final numbers", [][]string{{"whole", "2"}}, final)

	streamed = append(streamed, withStatus("whole", "e", "200"))
	options := backfill.Options{
		Input:   fixture.InputOf(t, fixture.OneFile(t, streamed)),
		Consent: claims.Consent{Replace: true},
	}
	fixture.Must(backfill.Run(t.Context(), s, options))(t)
	reconcileAll(t, s)
	fixture.Equal(t, "after a backfill of other files", unproven, fixture.Rows(t, s, query))
}

const callCauses = "SELECT tenant_id, cause FROM divergence WHERE meter = 'calls' ORDER BY 1"

func TestWithoutARecountNothingIsExplainedOrAgreed(t *testing.T) {
	streamed := []model.Record{
		fixture.CallAt("late", "a", 0, 0),
		fixture.CallAt("late", "b", 0, time.Hour),
		fixture.CallAt("same", "c", 0, 0),
	}
	s := fixture.NewSetup(t, 1)
	path := fixture.OneFile(t, streamed)
	s.Config = changed(t, "  - {slug: users", "# {")
	replay(t, s, path)
	s.Config = changed(t, "  - {slug: users", "# {", "lt: 400", "lt: 300")
	fixture.Backfill(t, s, path)
	fixture.Check(t, os.Remove(path))
	fixture.Equal(t, "rows compared", 1, reconcileAll(t, s).Compared)
	fixture.Equal(t, "causes", [][]string{{"late", "unexplained"}}, fixture.Rows(t, s, callCauses))
}

func TestALateEventLeavesAWindowToTheRulesThatCountedIt(t *testing.T) {
	failed := fixture.CallAt("a", "failed", 0, 0)
	failed.Status = "500"
	s := fixture.NewSetup(t, 1)
	first := fixture.OneFile(t, []model.Record{fixture.CallAt("a", "k", 0, 0), failed})
	second := fixture.OneFile(t, []model.Record{fixture.CallAt("a", "late", 0, time.Hour)})
	replay(t, s, first)
	s.Config = changed(t, "lt: 400", "lt: 600")
	replay(t, s, second)
	fixture.Backfill(t, s, first, second)
	reconcileAll(t, s)
	fixture.Equal(t, "causes", [][]string{{"a", "late,definition"}}, fixture.Rows(t, s, callCauses))
}

func TestARecountSeesAsFarBackAsTheStreamRemembered(t *testing.T) {
	const day = 24 * time.Hour
	s := fixture.NewSetup(t, 1)
	first := fixture.OneFile(t, []model.Record{fixture.CallAt("a", "k", 0, 0)})
	retry := fixture.OneFile(t, []model.Record{fixture.CallAt("a", "k", day, day)})
	s.Config = changed(t, "fastHorizon: 10m, finalHorizon: 2h", "fastHorizon: 30h, finalHorizon: 30h")
	replay(t, s, first, retry)
	s.Config = changed(t)
	fixture.Backfill(t, s, first, retry)
	days := s.Config.Calendar()
	fixture.Must(reconcile.Run(t.Context(), s, days.Span(days.Day(model.Start.Add(day).UnixNano()))))(t)
	fixture.Equal(t, "causes", [][]string{{"a", "definition"}}, fixture.Rows(t, s, callCauses))
}
