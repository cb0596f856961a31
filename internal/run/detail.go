package run

import (
	"context"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

func (r *Run) ExpireDetail(ctx context.Context) error {
	if len(r.Before.Runs) == 0 && r.Job.Live == nil {
		return nil
	}
	return r.Writer.Expire(ctx, calendar.DayOf(r.Now().UTC()))
}

// WithoutOldDetail keeps the detail of the newest day that the warehouse has, and of the 7 before.
func (r *Run) WithoutOldDetail(outputs []tally.Output) []tally.Output {
	newest := r.NewestDay()
	for _, output := range outputs {
		newest = max(newest, output.Day)
	}
	return slices.DeleteFunc(outputs, func(output tally.Output) bool {
		return output.Day < newest-tables.DetailDays && slices.Contains(tables.Expiring(), output.Table)
	})
}

// NewestDay is the last that any earlier run has claimed.
func (r *Run) NewestDay() (newest calendar.Day) {
	for _, claim := range r.Before.Claims {
		newest = max(newest, claim.Day)
	}
	return newest
}
