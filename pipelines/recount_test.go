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
	call := func(tenant, key, status string) model.Record {
		return model.Record{Type: "call", Tenant: tenant, Key: key, Status: status, Occurred: model.Start, Arrival: model.Start.Add(time.Second)}
	}
	streamed := []model.Record{call("whole", "a", "200"), call("whole", "b", "500"), call("whole", "c", "500")}
	s, path := newSetup(t, 1), oneFile(t, append(streamed, call("lossy", "d", "200")))
	must(s.Replay(t.Context(), inputOf(t, oneFile(t, streamed))))(t)
	s.Config = changed(t, "lt: 400", "ge: 400")
	backfill(t, s, path)
	moved := filepath.Join(t.TempDir(), filepath.Base(path))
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

	streamed = append(streamed, call("whole", "e", "200"))
	must(s.Backfill(t.Context(), pipelines.BackfillOptions{Input: inputOf(t, oneFile(t, streamed)), Consent: claims.Consent{Replace: true}}))(t)
	must(s.Reconcile(t.Context(), calendar.Span{}))(t)
	equal(t, "after a backfill of other files", [][]string{{"whole", "1", "2", `{"unexplained":"1"}`}}, rows(t, s, query))
}
