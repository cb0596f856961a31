package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

const exitDivergence = 3

// reconcile fails on any unexplained difference. It tolerates alarms about explained ones, since a
// workload's late events may well pass a tenant's tolerance.
func (r *rig) reconcile(ctx context.Context, dir string) (sample, error) {
	s, err := r.tallyline(ctx, dir, "reconcile", "--json")
	var exit *exec.ExitError
	alarmed := errors.As(err, &exit) && exit.ExitCode() == exitDivergence
	if err != nil && !alarmed {
		return s, err
	}
	var found tally.Comparison
	if err := json.Unmarshal(s.stdout, &found); err != nil {
		return s, fmt.Errorf("reading the summary of reconcile: %w", err)
	}
	switch unexplained := found.Causes[tables.CauseUnexplained]; {
	case unexplained > 0:
		return s, fmt.Errorf("reconcile found %d unexplained rows; run again with --dir, and query divergence",
			unexplained)
	case found.Compared == 0:
		return s, errors.New("reconcile compared nothing")
	case alarmed && len(found.Findings) == 0:
		return s, errors.New("reconcile raised an alarm, but names none")
	}
	return s, nil
}

// The second check does not rest on reconcile, which sees only the windows that both sides cover.
const (
	fastRows   = `SELECT meter, tenant_id, window_start, dimensions, unit, value, events FROM usage_fast`
	onTimeRows = `SELECT meter, tenant_id, window_start, dimensions, unit, value, events
		FROM usage_final ANTI JOIN usage_expected USING (meter, tenant_id, window_start, dimensions, unit)
		UNION ALL
SELECT meter, tenant_id, window_start, dimensions, unit, value, events FROM usage_expected WHERE events > 0`
)

// checkAnswers fails unless final numbers are the peer's, and fast ones are those less the late events.
func (r *rig) checkAnswers(ctx context.Context, dir string, w workload) error {
	var extracted []string
	for _, group := range w.groups {
		extracted = append(extracted, fmt.Sprintf("json_extract_string(dimensions, '%s') AS %[1]s", group))
	}
	finalRows := fmt.Sprintf(
		"SELECT meter, tenant_id, window_start::TIMESTAMP AS window_start, %s, value FROM usage_final",
		strings.Join(extracted, ", "),
	)
	// DuckDB reads a JSON number through a binary float, so its 34.977 is 34.976999999999995904.
	// Only its side is rounded: Tallyline's has to be exact.
	peerRows := fmt.Sprintf(
		"SELECT meter, tenant_id, window_start, %s, round(value, %d)::DECIMAL(38, 18) AS value FROM '%s-peer.parquet'",
		strings.Join(w.groups, ", "),
		w.decimals,
		w.name,
	)
	if err := r.requireEqual(ctx, dir, relation{"usage_final", finalRows}, relation{peerJob, peerRows}); err != nil {
		return err
	}
	return r.requireEqual(ctx, dir, relation{"usage_fast", fastRows},
		relation{"usage_final less late events", onTimeRows})
}

type relation struct{ name, query string }

// requireEqual compares row for row, in both directions. A row that is repeated on one side differs.
func (r *rig) requireEqual(ctx context.Context, dir string, a, b relation) error {
	query := fmt.Sprintf(`WITH a AS (%s), b AS (%s)
		(SELECT '%s' AS only_in, * FROM (FROM a EXCEPT ALL FROM b) LIMIT 5)
		UNION ALL
		(SELECT '%s' AS only_in, * FROM (FROM b EXCEPT ALL FROM a) LIMIT 5)`, a.query, b.query, a.name, b.name)
	s, err := r.tallyline(ctx, dir, "query", "--format", "json", query)
	if err == nil && len(s.stdout) > 0 {
		return fmt.Errorf("%s differs from %s, for example:\n%s", a.name, b.name, s.stdout)
	}
	return err
}
