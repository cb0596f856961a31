//go:build integration

package integration

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tallyline/internal/testkit/apitest"
	"tallyline/internal/testkit/conformance"
	"tallyline/internal/testkit/model"
)

func datasetLocation() string { return "bigquery://test-project/d" + strings.ToLower(rand.Text()[:10]) }

// newDataset fails without the emulator, lest a client go looking for BigQuery itself.
func newDataset(t *testing.T) string {
	if theFront == nil {
		t.Fatal("BIGQUERY_EMULATOR_HOST is not set; run scripts/test-integration")
	}
	return datasetLocation()
}

func TestBigQueryConforms(t *testing.T) {
	bigQueryLane.join(t)
	conformance.Run(t, newDataset)
}

func TestBigQueryServesTheAPI(t *testing.T) {
	bigQueryLane.join(t)
	s := newSite(t, apitest.Config)
	s.warehouse = newDataset(t)
	s.env = []string{"TALLYLINE_TOKEN="}
	apitest.Make(t, s.dir, apitest.Steps, s.command)
	address, stop := apitest.Serve(t, s.command("serve", "--timeout", patience.String()))
	apitest.Check(t, address)
	stop()
}

func TestBigQueryGivesTheModelsNumbers(t *testing.T) {
	bigQueryLane.join(t)
	s := newSite(t, model.Config)
	s.warehouse = newDataset(t)
	records := model.History(s.random, 600, model.Mix{})
	s.check(os.Mkdir(filepath.Join(s.dir, "events"), 0o777))
	s.check(model.Scatter(s.random, filepath.Join(s.dir, "events"), records))
	fast := model.Fast(records)
	final := model.Final(records)

	s.run("stream", "--replay", "events")
	s.expect("usage_fast", "window_start", fast.Windows())
	s.expect("usage_monthly", "period", fast.Periods("2006-01"))
	for range 2 {
		s.run("backfill", "--input", "events", "--from", "2026-03-31", "--to", "2026-04-02")
	}
	s.expect("usage_final", "window_start", final.Windows())
	s.expect("usage_daily", "period", final.Periods("2006-01-02"))

	out, _ := s.command("reconcile", "--json").Output() // so many late events may be past the tolerance
	var found struct{ Causes map[string]int }
	if err := json.Unmarshal(out, &found); err != nil || found.Causes["late"] == 0 || len(found.Causes) != 1 {
		t.Fatalf("reconcile found %s", out)
	}
	out = []byte(s.run("query", "--format", "json", "SELECT COUNT(*) AS late FROM divergence WHERE cause = 'late'"))
	var stored map[string]int
	if err := json.Unmarshal(out, &stored); err != nil || stored["late"] != found.Causes["late"] {
		t.Errorf("divergence holds %s, but reconcile found %v", out, found.Causes)
	}
}

func TestBigQueryTakesAStreamThatIsKilled(t *testing.T) {
	t.Parallel()
	p := newProducer(newSite(t, liveConfig, "PUBSUB_EMULATOR_HOST"))
	p.warehouse = newDataset(t) + "?lease=6s"
	stream := p.stream()
	p.await("SELECT MAX(segment) > 0 FROM progress")
	stopProducing := p.start()
	p.await("SELECT COUNT(*) > 0 FROM fast_rows")
	p.kill(stream)
	stream = p.stream()
	stopProducing()
	p.finish(stream, "archive")
}
