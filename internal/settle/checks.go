package settle

import (
	"fmt"

	"tallyline/internal/run"
	"tallyline/schemas/calendar"
	"tallyline/transforms/clear"
	"tallyline/transforms/clear/ledger"
)

// EarlierAsOfError refuses to undo what a run has cleared as of a later day.
type EarlierAsOfError struct{ Wanted, Last, Earliest calendar.Day }

func (e *EarlierAsOfError) Error() string {
	return fmt.Sprintf("the warehouse is settled as of %s, and cannot go back to %s; "+
		"add --dry-run to look at that day, or give an --as-of from %s on", e.Last, e.Wanted, e.Earliest)
}

// mostDaysAhead lets a run publish as of the end of this month, but not of a mistyped year.
const mostDaysAhead = 31

// FarAsOfError refuses to publish as of a day that is far ahead, unless that is allowed.
type FarAsOfError struct{ Wanted, Today calendar.Day }

func (e *FarAsOfError) Error() string {
	return fmt.Sprintf("--as-of %s is over %d days after today, %s; "+
		"add --dry-run to look at that day, or --allow-future to publish it", e.Wanted, mostDaysAhead, e.Today)
}

// checkChanges fails a run that lost track of a change, or rejected too many.
func checkChanges(s *Summary, in run.Input) error {
	if s.Read != s.Disposed() || s.Files != len(in.Files) {
		return fmt.Errorf("internal error: %d changes were read from %d of %d files, but %d were accounted for",
			s.Read, s.Files, len(in.Files), s.Disposed())
	}
	if float64(s.Rejected) > in.MaxRejectRate*float64(s.Read) {
		return fmt.Errorf("%d of %d records were rejected, more than --max-reject-rate %g allows, "+
			"so nothing was settled; for example %s", s.Rejected, s.Read, in.MaxRejectRate, s.Reasons[0].Example)
	}
	return nil
}

// checkMatchOn fails a run in which too many documents lack the column to match on.
func checkMatchOn(c *ledger.Census, matchOn string, maxRate float64) error {
	all := c.Unkeyed + c.Bills + c.Credits + c.Held + c.Future + c.Ineligible.Total()
	if float64(c.Unkeyed) <= maxRate*float64(all) {
		return nil
	}
	return fmt.Errorf("%d of %d documents have no %s, more than --max-reject-rate %g allows, "+
		"so nothing was settled; check settlement.matchOn", c.Unkeyed, all, matchOn, maxRate)
}

func checkLeftovers(found clear.DocumentCount, choice string) error {
	if found.Count == 0 || choice == DeleteLeftovers {
		return nil
	}
	return fmt.Errorf("%d documents come only from an earlier reading of these files under another mapping, "+
		"such as %s, so nothing was settled; add --leftovers delete if the files now give them other ids, "+
		"or --leftovers keep if they are documents of their own", found.Count, found.First)
}

func checkUntraced(found clear.DocumentCount) error {
	if found.Count == 0 {
		return nil
	}
	return fmt.Errorf("an earlier release has read these files, yet they now make %d new documents, such as %s, "+
		"so nothing was settled; if the mapping gives their rows other ids, delete the documents with the old ones "+
		"or start a new warehouse; to go on, add --leftovers keep", found.Count, found.First)
}

// checkTick refuses to publish a tick. The next start reads its changes again.
func checkTick(report *clear.Report) error {
	if changes := &report.Changes; changes.Read != changes.Disposed() {
		return fmt.Errorf("internal error: %d changes were read, but %d were accounted for; "+
			"start settle again, which loses nothing", changes.Read, changes.Disposed())
	}
	// Going on would put a party that may have paid in arrears.
	if err := report.Census.CheckStatuses(); err != nil {
		return fmt.Errorf("%w; then start settle again, which goes on from the archive and loses nothing", err)
	}
	return nil
}
