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
	Days    []string // that have changed, in order
	Dropped []claims.Dropped
}

// PublishRun makes the numbers of a draft, or of a run that was reverted, the current ones, all at once.
func PublishRun(ctx context.Context, s run.Setup, id string, consent claims.Consent) (done Switch, err error) {
	err = withBackfill(ctx, s, id, func(r *run.Run, target tables.Run) error {
		if target.State != tables.Draft && target.State != tables.Reverted {
			return fmt.Errorf("%s is %s; only a draft or a reverted run can be published", id, target.State)
		}
		where := locationsOf(claims.PublishedSources(r.Before))
		isGone := func(digest string) bool { return !where.mayExist(digest, nil) }
		revised, dropped, err := claims.Publish(r.Row, r.Before, id, consent, isGone)
		if err != nil {
			return err
		}
		done = Switch{Days: daysOf(revised), Dropped: dropped}
		target.State = tables.Published
		return recordSwitch(ctx, r, "publish", target, revised)
	})
	return done, err
}

// RevertRun gives the windows that a run still answers for back to the runs that had them before.
// Its rows stay.
func RevertRun(ctx context.Context, s run.Setup, id string, consent claims.Consent) (done Switch, err error) {
	err = withBackfill(ctx, s, id, func(r *run.Run, target tables.Run) error {
		if target.State != tables.Published {
			return fmt.Errorf("%s is %s; only a published run can be reverted", id, target.State)
		}
		revised, err := claims.Revert(r.Row, r.Before, target, consent)
		if err != nil {
			return err
		}
		done = Switch{Days: daysOf(revised)}
		target.State = tables.Reverted
		return recordSwitch(ctx, r, "revert", target, revised)
	})
	return done, err
}

// withBackfill starts a run of its own, and gives do the row of the backfill with an id.
func withBackfill(ctx context.Context, s run.Setup, id string, do func(r *run.Run, target tables.Run) error) error {
	return s.WithExistingRun(ctx, tables.Backfill, func(r *run.Run) error {
		target, known := r.Before.LatestRuns()[id]
		if !known || target.Kind != tables.Backfill || target.Note != nil {
			return errNoBackfill(id)
		}
		return do(r, target)
	})
}

// recordSwitch publishes the revised claims, and the target's new state under this run's revision.
func recordSwitch(ctx context.Context, r *run.Run, verb string, target tables.Run, revised []tables.Claim) error {
	if len(revised) == 0 {
		return fmt.Errorf("%s answers for no window, so there is nothing to %s", target.RunID, verb)
	}
	now := new(tables.MicrosOf(r.Now().UnixNano()))
	r.Row.State = tables.Published
	r.Row.FinishedAt = now
	r.Row.Note = new(verb + " " + target.RunID)
	target.FinishedAt = now
	target.Revision = r.Row.Revision
	return r.Writer.Publish(ctx, nil, &tables.Catalog{Runs: []tables.Run{r.Row, target}, Claims: revised})
}

func daysOf(revised []tables.Claim) []string {
	var days []string
	for _, claim := range revised {
		days = append(days, claim.Day.String())
	}
	return claims.SortedOnce(days)
}

func errNoBackfill(id string) error {
	return fmt.Errorf("%q is not the id of a backfill; 'tallyline runs list' shows them", id)
}
