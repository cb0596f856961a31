package run

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"tallyline/internal/claims"
	"tallyline/io/blob"
	"tallyline/io/files"
	"tallyline/schemas/calendar"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// Summary says what became of a run's records.
type Summary struct {
	RunID string `json:"run_id"`
	State string `json:"state"`
	tally.Counts
	Files int    `json:"files"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`

	// Of a backfill: the days that it published, those that it left as they were because they are
	// up to date, those that it found stale, and the time from which windows were still open.
	Days    []string `json:"days,omitempty"`
	Current []string `json:"current_days,omitempty"`
	Stale   []string `json:"stale_days,omitempty"`
	// Rewritten is the days that keep numbers from an earlier content of a path that the run was given.
	Rewritten []string `json:"days_from_earlier_content,omitempty"`
	OpenFrom  string   `json:"open_from,omitempty"`

	// Dropped is what --replace has left out of the numbers, or publishing this draft would.
	Dropped []claims.Dropped `json:"dropped,omitempty"`

	// Among the rejected: the records that need files which no longer exist, and the voids that have met no event.
	SetAside int64 `json:"set_aside,omitempty"`
	Waiting  int64 `json:"waiting,omitempty"`
	// FirstWaiting says where one of those voids stands.
	FirstWaiting string `json:"-"`
	// Pruned is the days that keep their numbers because some of their files no longer exist.
	Pruned []string `json:"pruned_days,omitempty"`
	// Incomplete lists the days that got no final numbers, since pruned files of an archive may hold their events.
	Incomplete []string `json:"incomplete_days,omitempty"`

	// Further is the runs that followed for closed periods, under the definitions that those closed with.
	Further []*Summary `json:"further_runs,omitempty"`

	Reasons           []Reason            `json:"reasons,omitempty"`
	MixedIdentities   map[string][]string `json:"mixed_identities,omitempty"` // by event type
	OrphanCorrections int64               `json:"orphan_corrections,omitempty"`
	Overflows         int64               `json:"overflows,omitempty"`
}

// Reason is one cause of rejects.
type Reason struct {
	Cause string `json:"cause"`
	tally.Reason
}

// Summarise also fills in the run's row.
func (r *Run) Summarise(counts tally.Counts, span calendar.Span) *Summary {
	r.setCounts(&counts)
	r.SetRange(span)
	s := &Summary{
		RunID: r.Row.RunID, State: tables.Published, Counts: counts, Files: len(r.Report.Digests),
		MixedIdentities: map[string][]string{}, OrphanCorrections: r.Report.Orphans, Overflows: r.Report.Overflows,
	}
	if !span.Empty() {
		s.From, s.To = instant.Format(span.From), instant.Format(span.To)
	}
	for cause, reason := range r.Report.Reasons {
		s.Reasons = append(s.Reasons, Reason{cause, reason})
	}
	slices.SortFunc(s.Reasons, func(a, b Reason) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause)) })
	for eventType, kinds := range r.Report.Identities {
		if len(kinds) > 1 {
			s.MixedIdentities[eventType] = slices.Sorted(maps.Keys(kinds))
		}
	}
	return s
}

func (r *Run) Sources(in Input) []tables.Source {
	sources := make([]tables.Source, len(in.Files))
	for i, file := range in.Files {
		absolute, _ := blob.Absolute(file.Path) // without it, explain asks for --input
		sources[i] = tables.Source{
			RunID: r.Row.RunID, Source: files.Label(file.Path), Path: files.Label(absolute),
			Digest:   r.Report.Digests[uint32(i)],
			Size:     tables.Optional(r.Report.Sizes[uint32(i)]),
			Latest:   tables.Optional(tables.MicrosOf(file.Overlap.Reach())),
			SetAside: tables.Optional(r.Report.Aside[uint32(i)].Records),
			Waiting:  tables.Optional(r.Report.Aside[uint32(i)].ByIdentity),
		}
	}
	return sources
}

// Vet fails a run that lost track of a record, or rejected too many. It keeps the rejects, which
// are what the user needs to see next.
func (r *Run) Vet(ctx context.Context, s *Summary, in Input, outputs []tally.Output) error {
	if s.Read != s.Disposed() || len(r.Report.Digests) != len(in.Files) {
		s.State = tables.Failed
		return r.Fail(ctx, fmt.Errorf("internal error: %d records were read from %d of %d files, but %d were accounted for",
			s.Read, len(r.Report.Digests), len(in.Files), s.Disposed()), nil, &tables.Catalog{})
	}
	// Records of other days must not hide that most of those to be published are unreadable.
	pending := s.SetAside + s.Waiting // which are readable
	rejected, of := s.Rejected-pending, s.Read
	if undated := r.Report.Undated.Rejected - pending; float64(rejected) <= in.MaxRejectRate*float64(of) {
		rejected = rejected - undated
		of = of - undated - s.OutOfRange
	}
	if float64(rejected) <= in.MaxRejectRate*float64(of) {
		return nil
	}
	s.State = tables.Failed
	rejects := slices.DeleteFunc(outputs, func(output tally.Output) bool { return output.Table != tables.RejectRows.Name })
	return r.Fail(ctx, fmt.Errorf("%d of %d records were rejected, more than --max-reject-rate %g allows, so no numbers were published; for example %s",
		rejected, of, in.MaxRejectRate, s.Reasons[0].Example), rejects, &tables.Catalog{Sources: r.Sources(in)})
}
