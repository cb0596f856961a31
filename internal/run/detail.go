package run

import (
	"context"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// ExpireDetail deletes the per-event detail that has become too old for the views to show.
func (r *Run) ExpireDetail(ctx context.Context) error {
	if len(r.Before.Runs) == 0 && r.Job.Live == nil {
		return nil
	}
	return r.Writer.Expire(ctx, calendar.DayOf(r.Now().UTC()))
}

// WithoutOldDetail drops the staged detail that is more than tables.DetailDays older than the
// newest day, of the warehouse or of the outputs.
func (r *Run) WithoutOldDetail(outputs []tally.Output) []tally.Output {
	newest := r.NewestDay()
	for _, output := range outputs {
		newest = max(newest, output.Day)
	}
	return slices.DeleteFunc(outputs, func(output tally.Output) bool {
		return output.Day < newest-tables.DetailDays && slices.Contains(tables.Expiring(), output.Table)
	})
}

// NewestDay returns the last day that any earlier run has claimed.
func (r *Run) NewestDay() (newest calendar.Day) {
	for _, claim := range r.Before.Claims {
		newest = max(newest, claim.Day)
	}
	return newest
}
