package pipelines

import (
	"context"
	"slices"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

func (r *run) expireDetail(ctx context.Context) error {
	if len(r.before.Runs) == 0 && r.job.Live == nil {
		return nil
	}
	return r.writer.Expire(ctx, calendar.DayOf(r.Now().UTC()))
}

// withoutOldDetail keeps the detail of the newest day that the warehouse has, and of the 7 before.
func (r *run) withoutOldDetail(outputs []tally.Output) []tally.Output {
	newest := r.newestDay()
	for _, output := range outputs {
		newest = max(newest, output.Day)
	}
	return slices.DeleteFunc(outputs, func(output tally.Output) bool {
		return output.Day < newest-tables.DetailDays && slices.Contains(tables.Expiring(), output.Table)
	})
}

// newestDay is the last that any earlier run has claimed.
func (r *run) newestDay() (newest calendar.Day) {
	for _, claim := range r.before.Claims {
		newest = max(newest, claim.Day)
	}
	return newest
}
