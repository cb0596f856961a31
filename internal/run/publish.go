package run

import (
	"context"
	"errors"
	"strings"

	"tallyline/schemas/calendar"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

// Publish makes the run's staged files, its catalog rows and its own row visible, all at once.
func (r *Run) Publish(ctx context.Context, state string, staged []tally.Output, catalog *tables.Catalog) error {
	r.Row.State = state
	if state != tables.Running {
		r.Row.FinishedAt = new(tables.MicrosOf(r.Now().UnixNano()))
	}
	catalog.Runs = []tables.Run{r.Row}
	return r.Writer.Publish(ctx, staged, catalog)
}

// Fail records a run that publishes no numbers, and returns the cause. A run that was interrupted
// leaves no record.
func (r *Run) Fail(ctx context.Context, cause error, staged []tally.Output, catalog *tables.Catalog) error {
	if ctx.Err() != nil {
		return cause
	}
	if r.request != nil {
		r.recordRequest(catalog)
	}
	r.SetError(cause)
	return errors.Join(cause, r.Publish(ctx, tables.Failed, staged, catalog))
}

// SetRange records the run's windows in its row.
func (r *Run) SetRange(span calendar.Span) {
	r.Row.RangeFrom = tables.Optional(tables.MicrosOf(span.From))
	r.Row.RangeTo = tables.Optional(tables.MicrosOf(span.To))
}

func (r *Run) setCounts(c *tally.Counts) {
	row := &r.Row
	row.Read = c.Read
	row.Counted = c.Counted
	row.Duplicate = c.Duplicate
	row.Conflict = c.Conflict
	row.Corrected = c.Corrected
	row.Unmatched = c.Unmatched
	row.OutOfRange = c.OutOfRange
	row.Rejected = c.Rejected
	row.Late = c.Late
	row.Missed = c.Missed
}

// SetError records why the run ended. The cause may quote any bytes, and a warehouse takes only UTF-8.
func (r *Run) SetError(cause error) {
	r.Row.Error = new(strings.ToValidUTF8(cause.Error(), "\ufffd"))
}
