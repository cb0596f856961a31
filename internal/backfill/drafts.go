package backfill

import (
	"context"
	"fmt"

	"tallyline/internal/claims"
	"tallyline/internal/run"
	"tallyline/schemas/tables"
)

// Switch is what publishing or reverting a run has done.
type Switch struct {
	Days    []string // that have changed
	Dropped []claims.Dropped
}

// PublishRun makes the numbers of a draft, or of a run that was reverted, the current ones, all at
// once.
func PublishRun(ctx context.Context, s run.Setup, id string, consent claims.Consent) (done Switch, err error) {
	done.Days, err = switchRun(ctx, s, id, "publish", tables.Published, func(r *run.Run, target tables.Run) ([]tables.Claim, error) {
		if target.State != tables.Draft && target.State != tables.Reverted {
			return nil, fmt.Errorf("%s is %s; only a draft or a reverted run can be published", id, target.State)
		}
		where := locationsOf(publishedSourcesOf(r))
		gone := func(digest string) bool { return !where.mayExist(digest, nil) }
		revised, dropped, err := claims.Publish(r.Row, r.Before, id, consent, gone)
		done.Dropped = dropped
		return revised, err
	})
	return done, err
}

// RevertRun gives the windows that a run still answers for back to the runs that had them before.
// Its rows stay.
func RevertRun(ctx context.Context, s run.Setup, id string, consent claims.Consent) (done Switch, err error) {
	done.Days, err = switchRun(ctx, s, id, "revert", tables.Reverted, func(r *run.Run, target tables.Run) ([]tables.Claim, error) {
		if target.State != tables.Published {
			return nil, fmt.Errorf("%s is %s; only a published run can be reverted", id, target.State)
		}
		return claims.Revert(r.Row, r.Before, target, consent)
	})
	return done, err
}

// switchRun is a run of its own, which records the other's new state under its revision.
func switchRun(ctx context.Context, s run.Setup, id, verb, state string, revise func(*run.Run, tables.Run) ([]tables.Claim, error)) (days []string, err error) {
	err = s.WithExistingRun(ctx, tables.Backfill, func(r *run.Run) error {
		target, known := r.Before.LatestRuns()[id]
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
		r.Row.State = tables.Published
		r.Row.FinishedAt = now
		r.Row.Note = new(verb + " " + id)
		target.State = state
		target.FinishedAt = now
		target.Revision = r.Row.Revision
		return r.Writer.Publish(ctx, nil, &tables.Catalog{Runs: []tables.Run{r.Row, target}, Claims: revised})
	})
	return days, err
}

func errNoBackfill(id string) error {
	return fmt.Errorf("%q is not the id of a backfill; 'tallyline runs list' shows them", id)
}
