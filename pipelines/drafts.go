package pipelines

import (
	"context"
	"fmt"

	"tallyline/pipelines/claims"
	"tallyline/schemas/tables"
)

// Switch is what publishing or reverting a run has done.
type Switch struct {
	Days    []string // that have changed
	Dropped []claims.Dropped
}

// PublishRun makes the numbers of a draft, or of a run that was reverted, the current ones, all at
// once.
func (s Setup) PublishRun(ctx context.Context, id string, consent claims.Consent) (done Switch, err error) {
	done.Days, err = s.switchRun(ctx, id, "publish", tables.Published, func(r *run, target tables.Run) ([]tables.Claim, error) {
		if target.State != tables.Draft && target.State != tables.Reverted {
			return nil, fmt.Errorf("%s is %s; only a draft or a reverted run can be published", id, target.State)
		}
		where := locationsOf(r.publishedSources())
		gone := func(digest string) bool { return !where.mayExist(digest, nil) }
		revised, dropped, err := claims.Publish(r.row, r.before, id, consent, gone)
		done.Dropped = dropped
		return revised, err
	})
	return done, err
}

// RevertRun gives the windows that a run still answers for back to the runs that had them before.
// Its rows stay.
func (s Setup) RevertRun(ctx context.Context, id string, consent claims.Consent) (done Switch, err error) {
	done.Days, err = s.switchRun(ctx, id, "revert", tables.Reverted, func(r *run, target tables.Run) ([]tables.Claim, error) {
		if target.State != tables.Published {
			return nil, fmt.Errorf("%s is %s; only a published run can be reverted", id, target.State)
		}
		return claims.Revert(r.row, r.before, target, consent)
	})
	return done, err
}

// switchRun is a run of its own, which records the other's new state under its revision.
func (s Setup) switchRun(ctx context.Context, id, verb, state string, revise func(*run, tables.Run) ([]tables.Claim, error)) (days []string, err error) {
	err = s.withExistingRun(ctx, tables.Backfill, func(r *run) error {
		target, known := r.before.LatestRuns()[id]
		if !known || target.Kind != tables.Backfill || target.Note != nil {
			return errNoBackfill(id)
		}
		revised, err := revise(r, target)
		if err != nil {
			return err
		}
		if len(revised) == 0 {
			return fmt.Errorf("%s answers for no window, so there is nothing to %s", id, verb)
		}
		for _, claim := range revised {
			if day := claim.Day.String(); len(days) == 0 || days[len(days)-1] != day {
				days = append(days, day)
			}
		}
		now := new(tables.MicrosOf(r.Now().UnixNano()))
		r.row.State, r.row.FinishedAt, r.row.Note = tables.Published, now, new(verb+" "+id)
		target.State, target.FinishedAt, target.Revision = state, now, r.row.Revision
		return r.writer.Publish(ctx, nil, &tables.Ledger{Runs: []tables.Run{r.row, target}, Claims: revised})
	})
	return days, err
}

func errNoBackfill(id string) error {
	return fmt.Errorf("%q is not the id of a backfill; 'tallyline runs list' shows them", id)
}
