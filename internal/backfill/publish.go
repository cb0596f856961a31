package backfill

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync"

	"tallyline/internal/run"
	"tallyline/schemas/calendar"
	"tallyline/schemas/instant"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// publish checks a computation's counts and, if they pass, publishes it as numbers or as a draft.
func publish(ctx context.Context, r *run.Run, o Options, computed *result) (*run.Summary, error) {
	// Deleting the parcels takes as long as publishing, which mostly waits for the disk.
	var tidying sync.WaitGroup
	defer tidying.Wait()
	tidying.Go(func() { _ = os.RemoveAll(r.Job.Scratch) }) // the writer removes what is left

	plan := computed.plan
	windows := calendar.Union(slices.Collect(maps.Values(plan.Days))...).Hull()
	summary := r.Summarise(r.Report.Total(computed.publishes), windows)
	computed.describePending(summary)
	if err := r.Vet(ctx, summary, computed.in, r.Report.Outputs); err != nil {
		return summary, err
	}
	computed.describeDays(summary)
	if reachesOpenWindows(o.Range, r.Report, r.Config.Calendar(), computed.closed) {
		summary.OpenFrom = instant.Format(computed.closed)
	}

	catalog := &plan.Catalog
	catalog.Sources = computed.sources
	if err := stageMended(ctx, r, computed, o.Replace); err != nil {
		return nil, r.Fail(ctx, err, nil, &tables.Catalog{})
	}
	typeNotes := typeNoteRows(r.Row.RunID, r.Report.TypeNotes, computed.publishes)
	noteFiles, err := run.StageRows(r.Writer.Staging(), tables.TypeNotes, typeNotes)
	if err != nil {
		return nil, err
	}
	outputs := append(computed.keptOutputs(r.Report.Outputs), noteFiles...)

	if o.Draft {
		summary.State, summary.Stale = tables.Draft, nil
		ofOthers := func(claim tables.Claim) bool { return claim.RunID != r.Row.RunID }
		catalog.DraftClaims = slices.DeleteFunc(catalog.Claims, ofOthers)
		catalog.Claims = nil
	} else if o.only.Empty() { // a closed period's config has no quotas
		catalog.Limits = r.ChangedLimits()
	}
	if err := r.Publish(ctx, summary.State, r.WithoutOldDetail(outputs), catalog); err != nil {
		return nil, err
	}
	return summary, nil
}

func (r *result) publishes(day calendar.Day) bool { return !r.plan.Days[day].Empty() }

// describePending adds what the run has left for later.
func (r *result) describePending(s *run.Summary) {
	for _, source := range r.sources {
		s.SetAside += source.RecordsSetAside()
	}
	s.Waiting = int64(len(r.voids))
	if s.Waiting > 0 {
		origin := r.voids[0].Void.Origin
		s.FirstWaiting = origin.Source + ", " + origin.Position
	}
	s.Pruned = run.Spell(slices.Sorted(maps.Keys(r.plan.Kept)))
}

func (r *result) describeDays(s *run.Summary) {
	isIncomplete := func(day calendar.Day) bool { return slices.Contains(r.incomplete, day) }
	s.Days = run.Spell(slices.Sorted(maps.Keys(r.plan.Days)))
	s.Current = run.Spell(slices.DeleteFunc(slices.Clone(r.plan.Current), isIncomplete))
	s.Incomplete = run.Spell(r.incomplete)
	s.Stale = run.Spell(r.plan.Stale)
	s.Rewritten = run.Spell(r.plan.Rewritten)
	s.Dropped = r.plan.Dropped
}

// reachesOpenWindows reports whether the range, or else the day of some record, goes past closed.
func reachesOpenWindows(asked calendar.Span, report *tally.Report, days calendar.Calendar, closed int64) bool {
	if !asked.Empty() {
		return asked.To > closed
	}
	for day := range report.Days {
		if day >= days.Day(closed) {
			return true
		}
	}
	return false
}

// keptOutputs leaves out the rows of the days that the run does not publish. It keeps the identities
// that new files have on such a day, since a run over other files may need them.
func (r *result) keptOutputs(outputs []tally.Output) []tally.Output {
	hasNewFile := slices.ContainsFunc(r.sources, func(s tables.Source) bool { return !r.history.read[s.Digest] })
	return slices.DeleteFunc(outputs, func(output tally.Output) bool {
		switch {
		case r.publishes(output.Day):
			return false
		case output.Table == tables.IdentityBlocks.Name:
			return !hasNewFile || slices.Contains(r.plan.Current, output.Day)
		}
		return output.Day != 0
	})
}

// typeNoteRows merges the workers' notes of the days that a run publishes.
func typeNoteRows(runID string, notes []tally.TypeNote, publishes func(calendar.Day) bool) []tables.TypeNote {
	var rows []tables.TypeNote
	positions := map[tables.TypeNote]int{}
	for _, note := range notes {
		if !publishes(note.Day) {
			continue
		}
		row := tables.TypeNote{
			RunID: runID, Day: note.Day, EventType: note.EventType, Meter: note.Meter, Reason: note.Reason,
		}
		position, known := positions[row]
		if !known {
			position = len(rows)
			positions[row] = position
			rows = append(rows, row)
		}
		rows[position].Samples += note.Samples
	}
	return rows
}

// addOutput writes some rows, and lists them beside those of the run's pipeline.
func addOutput[R any](r *run.Run, table tables.Table[R], rows []R) error {
	outputs, err := run.StageRows(r.Job.Output, table, rows)
	r.Report.Outputs = append(r.Report.Outputs, outputs...)
	return err
}
