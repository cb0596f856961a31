package reconcile

import (
	"context"
	"fmt"
	"slices"

	"tallyline/io/webhook"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// alert is what the webhook gets. Its text names no tenant, so a chat has nothing to interpret.
type alert struct {
	Text     string             `json:"text"`
	RunID    string             `json:"run_id"`
	Findings []tally.Difference `json:"findings"`
}

const (
	alertText       = "Tallyline: fast and final numbers diverge. New findings of %s: %d. See the view divergence."
	findingsPerPost = 100
)

// sendAlerts sends the findings that no earlier run has sent. It returns those that arrived, also
// with an error.
func sendAlerts(
	ctx context.Context, url string, earlier []tables.Alert, found *Reconciliation,
) ([]tables.Alert, error) {
	if url == "" {
		return nil, nil
	}
	known := map[string]bool{}
	for _, alert := range earlier {
		known[alert.Finding] = true
	}
	fresh := slices.DeleteFunc(slices.Clone(found.Findings), func(d tally.Difference) bool { return known[d.ID] })
	text := fmt.Sprintf(alertText, found.RunID, len(fresh))

	var sent []tables.Alert
	for part := range slices.Chunk(fresh, findingsPerPost) {
		if err := webhook.Post(ctx, url, alert{Text: text, RunID: found.RunID, Findings: part}); err != nil {
			return sent, err
		}
		for _, finding := range part {
			sent = append(sent, tables.Alert{RunID: found.RunID, Finding: finding.ID})
		}
	}
	return sent, nil
}
