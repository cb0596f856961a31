package settle

import (
	"tallyline/internal/run"
	"tallyline/schemas/calendar"
	"tallyline/schemas/tally"
	"tallyline/transforms/clear"
	"tallyline/transforms/clear/ledger"
)

// Summary says what a settle run did.
type Summary struct {
	// RunID is the run's id in the view `runs`.
	RunID string `json:"run_id"`
	// State is `published`, `failed`, `dry-run` or, for a change stream, `stopped`.
	State string `json:"state"`
	// AsOf is the last day whose documents count.
	AsOf string `json:"as_of"`
	// Files counts the files read.
	Files int `json:"files"`
	clear.Changes
	// Census is of the whole ledger, so only a run that clears all parties has it.
	*ledger.Census
	clear.Effect
	// Leftovers counts the documents that the files made only under an earlier mapping.
	Leftovers int64 `json:"leftovers,omitempty"`
	// Behind counts the parties that a change stream has yet to clear as of its day.
	Behind int `json:"parties_behind,omitempty"`
	// Reasons lists the causes of rejects, the most common first.
	Reasons []run.Reason `json:"reasons,omitempty"`
	// Opening is the summary of the run with which a change stream began.
	Opening *Summary `json:"opening,omitempty"`
}

// DryRun is the state of a run that was not meant to publish.
const DryRun = "dry-run"

// summarise also fills in the run's row, whose range ends at the day as of which it settles.
func summarise(r *run.Run, asOf calendar.Day, report *clear.Report, state string) *Summary {
	changes := report.Changes
	counts := tally.Counts{
		Read:      changes.Read,
		Counted:   changes.Applied,
		Duplicate: changes.Stale,
		Conflict:  changes.Conflict,
		Unmatched: changes.Skipped,
		Rejected:  changes.Rejected,
	}
	r.Report = report.Found
	common := r.Summarise(counts, calendar.Span{To: asOf.Date().UnixNano()})
	return &Summary{
		RunID:     r.Row.RunID,
		State:     state,
		AsOf:      asOf.String(),
		Files:     common.Files,
		Changes:   changes,
		Effect:    report.Effect,
		Leftovers: report.Leftovers.Count,
		Reasons:   common.Reasons,
	}
}
