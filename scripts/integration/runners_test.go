//go:build integration

package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-cmp/cmp"

	"tallyline/internal/testkit/model"
)

// scatter writes a history with every kind of trouble into the folder events, in all formats.
func (s *site) scatter(facts int) []model.Record {
	history := model.History(s.random, facts, model.Mix{OldRetries: true, Corrections: true})
	dir := filepath.Join(s.dir, "events")
	s.check(os.Mkdir(dir, 0o777))
	s.check(model.Scatter(s.random, dir, history))
	return history
}

// expectRun holds a command's summary, and the view that it fills, to the model.
func (s *site) expectRun(view string, want *model.Outcome, args ...string) {
	s.Helper()
	var got model.Counts
	s.check(json.Unmarshal([]byte(s.run(append(args, "--json")...)), &got))
	if diff := cmp.Diff(want.Counts, got); diff != "" {
		s.Errorf("counts of %v (-want +got):\n%s", args, diff)
	}
	s.expect(view, "window_start", want.Windows())
}

// expectBoundedRuns replays, backfills and reconciles a history, and holds each result to the model.
func (s *site) expectBoundedRuns(history []model.Record, input string) {
	s.Helper()
	fast := model.Fast(history)
	final := model.Final(history)
	s.expectRun("usage_final", final, "backfill", "--input", input)
	s.expectRun("usage_fast", fast, "stream", "--replay", input)

	reconcile := func() [][]string {
		cmd := s.command("reconcile")
		if out, _ := cmd.Output(); cmd.ProcessState.ExitCode() != 0 && cmd.ProcessState.ExitCode() != 3 {
			s.Fatalf("reconcile: %v\n%s", cmd.ProcessState, out)
		}
		return s.rows(
			"SELECT meter, tenant_id, window_start, dimensions, unit, fast_value, final_value, " +
				"cause FROM divergence ORDER BY 1, 2, 3, 4, 5",
		)
	}
	got := reconcile()
	s.runner = nil
	if diff := cmp.Diff(reconcile(), got); diff != "" || len(got) == 0 {
		s.Errorf("%d rows of divergence (-Prism +got):\n%.4000s", len(got), diff)
	}
}

// fails runs a command, and expects it to fail with some words.
func (s *site) fails(words string, args ...string) {
	s.Helper()
	cmd := s.command(args...)
	cmd.Stderr = nil
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), words) {
		s.Errorf("%v gave %v, and not %q: %s", args, err, words, out)
	}
}
