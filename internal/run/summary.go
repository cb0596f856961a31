package run

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/schemas/calendar"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// Summary says what became of a run's records.
type Summary struct {
	// RunID is the run's id in the view runs.
	RunID string `json:"run_id"`
	// State is published, draft, failed or, for a stream, stopped.
	State string `json:"state"`
	tally.Counts
	// Files counts the files that were read.
	Files int `json:"files"`
	// From is the start of the first window that the run published.
	From string `json:"from,omitempty"`
	// To is the end of the last window that the run published.
	To string `json:"to,omitempty"`

	// Days lists the days that a backfill published.
	Days []string `json:"days,omitempty"`
	// Current lists the days that its files touch, but that were up to date.
	Current []string `json:"current_days,omitempty"`
	// Stale lists the days that are still stale after it.
	Stale []string `json:"stale_days,omitempty"`
	// Rewritten lists the days that keep numbers from an earlier content of a path that it was given.
	Rewritten []string `json:"days_from_earlier_content,omitempty"`
	// OpenFrom is the start of the first window that was still open, and so has no final numbers.
	OpenFrom string `json:"open_from,omitempty"`
	// Dropped lists, by day, the files that --replace has left out, or that publishing this draft would.
	Dropped []claims.Dropped `json:"dropped,omitempty"`

	// SetAside counts the rejected records that need files which no longer exist.
	SetAside int64 `json:"set_aside,omitempty"`
	// Waiting counts the rejected records that are voids and have met no event yet.
	Waiting int64 `json:"waiting,omitempty"`
	// FirstWaiting is the file and position of one of those voids.
	FirstWaiting string `json:"-"`
	// Pruned lists the days that keep their numbers because some of their files no longer exist.
	Pruned []string `json:"pruned_days,omitempty"`
	// Incomplete lists the days that were not made final, since an archive's pruned files may hold their events.
	Incomplete []string `json:"incomplete_days,omitempty"`

	// Further lists the summaries of the runs that followed for closed periods, under the definitions
	// that those closed with.
	Further []*Summary `json:"further_runs,omitempty"`

	// Reasons lists the causes of rejects, the most frequent first, each with a count and an example.
	Reasons []Reason `json:"reasons,omitempty"`
	// MixedIdentities lists the kinds of identity of each event type that has several.
	MixedIdentities map[string][]string `json:"mixed_identities,omitempty"`
	// OrphanCorrections counts the amends whose original is in none of the files.
	OrphanCorrections int64 `json:"orphan_corrections,omitempty"`
	// Overflows counts the rows that have no value, because their sum has more than 20 digits.
	Overflows int64 `json:"overflows,omitempty"`
}

// Reason is one cause of rejects.
type Reason struct {
	// Cause is what these rejects have in common.
	Cause string `json:"cause"`
	tally.Reason
}

// Summarise returns the summary of a run with these counts and windows, and puts both in its row.
func (r *Run) Summarise(counts tally.Counts, span calendar.Span) *Summary {
	r.setCounts(&counts)
	r.SetRange(span)
	s := &Summary{
		RunID:             r.Row.RunID,
		State:             tables.Published,
		Counts:            counts,
		Files:             len(r.Report.Digests),
		MixedIdentities:   map[string][]string{},
		OrphanCorrections: r.Report.Orphans,
		Overflows:         r.Report.Overflows,
	}
	if !span.Empty() {
		s.From, s.To = instant.Format(span.From), instant.Format(span.To)
	}
	for cause, reason := range r.Report.Reasons {
		s.Reasons = append(s.Reasons, Reason{cause, reason})
	}
	slices.SortFunc(s.Reasons, func(a, b Reason) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause))
	})
	for eventType, kinds := range r.Report.Identities {
		if len(kinds) > 1 {
			s.MixedIdentities[eventType] = slices.Sorted(maps.Keys(kinds))
		}
	}
	return s
}

// Vet fails a run that lost track of a record, or rejected too many. It keeps the rejects, which
// are what the user needs to see next.
func (r *Run) Vet(ctx context.Context, s *Summary, in Input, outputs []tally.Output) error {
	filesRead := len(r.Report.Digests)
	if s.Read != s.Disposed() || filesRead != len(in.Files) {
		s.State = tables.Failed
		cause := fmt.Errorf("internal error: %d records were read from %d of %d files, but %d were accounted for",
			s.Read, filesRead, len(in.Files), s.Disposed())
		return r.Fail(ctx, cause, nil, &tables.Catalog{})
	}
	cause := checkRejectRate(s, r.Report.Undated.Rejected, in.MaxRejectRate)
	if cause == nil {
		return nil
	}
	s.State = tables.Failed
	rejects := slices.DeleteFunc(outputs, func(o tally.Output) bool { return o.Table != tables.RejectRows.Name })
	return r.Fail(ctx, cause, rejects, &tables.Catalog{Sources: r.Sources(in)})
}

// checkRejectRate takes the number of rejects that belong to no day. It checks the rate among all
// records, and then among those of the published days, which those of other days must not hide.
func checkRejectRate(s *Summary, undated int64, most float64) error {
	readable := s.SetAside + s.Waiting // which are among the undated rejects
	unreadable := undated - readable
	for _, rate := range []struct{ rejected, of int64 }{
		{s.Rejected - readable, s.Read},
		{s.Rejected - undated, s.Read - unreadable - s.OutOfRange},
	} {
		if float64(rate.rejected) > most*float64(rate.of) {
			return fmt.Errorf("%d of %d records were rejected, more than --max-reject-rate %g allows, "+
				"so no numbers were published; for example %s", rate.rejected, rate.of, most, s.Reasons[0].Example)
		}
	}
	return nil
}
