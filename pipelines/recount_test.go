package pipelines_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tallyline/internal/model"
	"tallyline/pipelines"
	"tallyline/pipelines/claims"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
)

func changed(t *testing.T, oldNew ...string) *config.Config {
	return must(config.Parse("", []byte(strings.NewReplacer(oldNew...).Replace(model.Config))))(t)
}

func TestChangedRulesLeaveNothingUnexplained(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		s, dir := newSetup(t, 1+random.IntN(2)), scattered(t, random, model.History(random, 2500, everything))
		must(s.Replay(t.Context(), inputOf(t, dir)))(t)
		s.Config = changed(t, "allowedLateness: 2m", "allowedLateness: 30s", "fastHorizon: 10m", "fastHorizon: 1h", "lt: 400", "ge: 400",
			"$.quantity, groupBy: {region: $.dimensions.region}", "$.quantity")
		backfill(t, s, dir)
		found := must(s.Reconcile(t.Context(), calendar.Span{}))(t)
		redefined := map[string]bool{}
		for key, row := range divergence(t, s) {
			if row.cause == "unexplained" {
				t.Fatalf("%+v is unexplained: %+v; unproven: %+v", key, row, found.Unproven)
			}
			if strings.Contains(row.cause, "definition") {
				redefined[key.Meter] = true
			}
		}
		equal(t, "meters whose definition is a cause", map[string]bool{"calls": true, "SUM": true}, redefined)
	})
}

func TestARecountNeedsItsFilesOnce(t *testing.T) {
	withStatus := func(tenant, key, status string) model.Record {
		return model.Record{Type: "call", Tenant: tenant, Key: key, Status: status, Occurred: model.Start, Arrival: model.Start.Add(time.Second)}
	}
	streamed := []model.Record{withStatus("whole", "a", "200"), withStatus("whole", "b", "500"), withStatus("whole", "c", "500")}
	s, path := newSetup(t, 1), oneFile(t, append(streamed, withStatus("lossy", "d", "200")))
	must(s.Replay(t.Context(), inputOf(t, oneFile(t, streamed))))(t)
	s.Config = changed(t, "lt: 400", "ge: 400")
	backfill(t, s, path)
	moved := filepath.Join(t.TempDir(), "renamed.jsonl")
	check(t, os.Rename(path, moved))
	const query = "SELECT tenant_id, fast_value, final_value, amounts FROM divergence WHERE meter = 'calls' ORDER BY 1"

	found := must(s.Reconcile(t.Context(), calendar.Span{}))(t)
	equal(t, "without the file", [][]string{{"whole", "1", "2", `{"unexplained":"1"}`}}, rows(t, s, query))
	equal(t, "why", []pipelines.Unproven{{
		Meters: []string{"calls"}, Days: []string{s.Config.Calendar().Day(model.Start.UnixNano()).String()},
		Reason: "files behind the final numbers have moved or changed: " + path + "; say where they are with --input",
	}}, found.Unproven)

	// The new filter drops the lost event, so that neither side has a row for it.
	proven := [][]string{{"lossy", "", "", `{"unexplained":"0"}`}, {"whole", "1", "2", `{"definition":"1"}`}}
	must(s.Reconcile(t.Context(), calendar.Span{}, inputOf(t, moved).Files...))(t)
	equal(t, "with the file", proven, rows(t, s, query))
	check(t, os.Remove(moved))
	must(s.Reconcile(t.Context(), calendar.Span{}))(t)
	equal(t, "once it is pruned", proven, rows(t, s, query))
	equal(t, "final numbers", [][]string{{"whole", "2"}}, rows(t, s, "SELECT tenant_id, value FROM usage WHERE meter = 'calls'"))

	streamed = append(streamed, withStatus("whole", "e", "200"))
	must(s.Backfill(t.Context(), pipelines.BackfillOptions{Input: inputOf(t, oneFile(t, streamed)), Consent: claims.Consent{Replace: true}}))(t)
	must(s.Reconcile(t.Context(), calendar.Span{}))(t)
	equal(t, "after a backfill of other files", [][]string{{"whole", "1", "2", `{"unexplained":"1"}`}}, rows(t, s, query))
}

func callAt(tenant, key string, occurred, arrival time.Duration) model.Record {
	return model.Record{Type: "call", Tenant: tenant, Key: key, Status: "200", Occurred: model.Start.Add(occurred), Arrival: model.Start.Add(arrival)}
}

const callCauses = "SELECT tenant_id, cause FROM divergence WHERE meter = 'calls' ORDER BY 1"

func TestWithoutARecountNothingIsExplainedOrAgreed(t *testing.T) {
	streamed := []model.Record{callAt("late", "a", 0, 0), callAt("late", "b", 0, time.Hour), callAt("same", "c", 0, 0)}
	s, path := newSetup(t, 1), oneFile(t, streamed)
	s.Config = changed(t, "  - {slug: users", "# {")
	must(s.Replay(t.Context(), inputOf(t, path)))(t)
	s.Config = changed(t, "  - {slug: users", "# {", "lt: 400", "lt: 300")
	backfill(t, s, path)
	check(t, os.Remove(path))
	equal(t, "rows compared", 1, must(s.Reconcile(t.Context(), calendar.Span{}))(t).Compared)
	equal(t, "causes", [][]string{{"late", "unexplained"}}, rows(t, s, callCauses))
}

func TestALateEventLeavesAWindowToTheRulesThatCountedIt(t *testing.T) {
	failed := callAt("a", "failed", 0, 0)
	failed.Status = "500"
	s, first, second := newSetup(t, 1), oneFile(t, []model.Record{callAt("a", "k", 0, 0), failed}), oneFile(t, []model.Record{callAt("a", "late", 0, time.Hour)})
	must(s.Replay(t.Context(), inputOf(t, first)))(t)
	s.Config = changed(t, "lt: 400", "lt: 600")
	must(s.Replay(t.Context(), inputOf(t, second)))(t)
	backfill(t, s, first, second)
	must(s.Reconcile(t.Context(), calendar.Span{}))(t)
	equal(t, "causes", [][]string{{"a", "late,definition"}}, rows(t, s, callCauses))
}

func TestARecountSeesAsFarBackAsTheStreamRemembered(t *testing.T) {
	const day = 24 * time.Hour
	s, first, retry := newSetup(t, 1), oneFile(t, []model.Record{callAt("a", "k", 0, 0)}), oneFile(t, []model.Record{callAt("a", "k", day, day)})
	s.Config = changed(t, "fastHorizon: 10m, finalHorizon: 2h", "fastHorizon: 30h, finalHorizon: 30h")
	must(s.Replay(t.Context(), inputOf(t, first, retry)))(t)
	s.Config = changed(t)
	backfill(t, s, first, retry)
	days := s.Config.Calendar()
	must(s.Reconcile(t.Context(), days.Span(days.Day(model.Start.Add(day).UnixNano()))))(t)
	equal(t, "causes", [][]string{{"a", "definition"}}, rows(t, s, callCauses))
}
