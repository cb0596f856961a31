package bigquery

import (
	"context"
	"errors"
	"time"

	gcp "cloud.google.com/go/bigquery"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/iterator"

	"tallyline/io/notice"
)

const (
	attempts = 6
	// callPatience bounds a call. Otherwise the client would silently repeat it for ever.
	callPatience = 30 * time.Second
)

// try repeats what can safely be repeated, a few times, while its fault is transient. The action
// reads well before the dataset's name, as "publish to" does.
func (c connection) try(ctx context.Context, action string, do func() error) error {
	action += " " + c.String()
	backoff := gax.Backoff{Initial: 500 * time.Millisecond, Max: 15 * time.Second}
	for attempt := 1; ; attempt++ {
		err := do()
		if err == nil || faultOf(err) != Transient || attempt == attempts || ctx.Err() != nil {
			return explain(action, err)
		}
		notice.Printf("Cannot %s: %s. Trying again.", action, messageOf(err))
		if err := gax.Sleep(ctx, backoff.Pause()); err != nil {
			return err
		}
	}
}

// call is try for a request that is answered at once.
func (c connection) call(ctx context.Context, action string, do func(context.Context) error) error {
	return c.try(ctx, action, func() error {
		ctx, cancel := context.WithTimeout(ctx, callPatience)
		defer cancel()
		return do(ctx)
	})
}

func (c connection) newQuery(sql string) *gcp.Query {
	query := c.rest.Query(sql)
	query.DefaultProjectID = c.project
	query.DefaultDatasetID = c.name
	query.Labels = map[string]string{"application": "tallyline"}
	return query
}

// runSQL runs a job to its end, once.
func (c connection) runSQL(ctx context.Context, sql string) (*gcp.Job, error) {
	starting, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	limit, refund, err := c.budget.reserve(time.Now())
	if err != nil {
		return nil, err
	}
	query := c.newQuery(sql)
	query.MaxBytesBilled = limit
	job, err := query.Run(starting)
	if err != nil {
		refund(0)
		return nil, err
	}
	err = finish(ctx, job)
	if err != nil && ctx.Err() == nil && limit > 0 {
		_, _ = job.Status(ctx) // a failed wait does not fetch what was billed
	}
	refund(billedFor(job, limit))
	return job, err
}

// finish waits for a job, and returns its error: one that is done may have failed.
func finish(ctx context.Context, job *gcp.Job) (err error) {
	state := job.LastStatus()
	if state == nil || !state.Done() {
		state, err = job.Wait(ctx)
	}
	if err == nil {
		return state.Err()
	}
	if ctx.Err() != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = job.Cancel(ctx) // this only saves its cost
	}
	return err
}

// queryStatistics returns nil if a job's last status has none.
func queryStatistics(job *gcp.Job) *gcp.QueryStatistics {
	statistics := job.LastStatus().Statistics
	if statistics == nil {
		return nil
	}
	details, _ := statistics.Details.(*gcp.QueryStatistics)
	return details
}

// exec runs statements that may be run twice.
func (c connection) exec(ctx context.Context, action, sql string) error {
	return c.try(ctx, action, func() error {
		_, err := c.runSQL(ctx, sql)
		return err
	})
}

// firstRow runs a query, and reads the first row of its result into row. It returns the rest, and
// whether there was a first.
func firstRow[R any](
	ctx context.Context, c connection, action, sql string, row *R,
) (rest *gcp.RowIterator, found bool, err error) {
	err = c.try(ctx, action, func() error {
		job, err := c.runSQL(ctx, sql)
		if err != nil {
			return err
		}
		if rest, err = job.Read(ctx); err != nil {
			return err
		}
		found, err = nextRow(rest, row)
		return err
	})
	return rest, found, err
}

func nextRow[R any](rows *gcp.RowIterator, row *R) (found bool, err error) {
	*row = *new(R) // the client would append to a slice
	err = rows.Next(row)
	if errors.Is(err, iterator.Done) {
		return false, nil
	}
	return err == nil, err
}

// query calls begin once with the result's columns, and then visit for each row.
func (c connection) query(
	ctx context.Context, action, sql string, begin func(gcp.Schema) error, visit func([]gcp.Value) error,
) error {
	var row []gcp.Value
	rows, found, err := firstRow(ctx, c, action, sql, &row) // the columns come with the first page
	if err != nil {
		return err
	}
	if err := begin(rows.Schema); err != nil {
		return err
	}
	for found {
		if err := visit(row); err != nil {
			return err
		}
		if found, err = nextRow(rows, &row); err != nil {
			return explain(action+" "+c.String(), err)
		}
	}
	return nil
}

// queryRow reads the first row of a result into a struct, which is zero if there is none.
func queryRow[R any](ctx context.Context, c connection, action, sql string) (row R, err error) {
	_, _, err = firstRow(ctx, c, action, sql, &row)
	return row, err
}

// onlyRow reads a table of one row without a job, which is quicker and free.
func onlyRow[R any](ctx context.Context, c connection, action, table string) (row R, err error) {
	err = c.call(ctx, action, func(ctx context.Context) error {
		err := c.table(table).Read(ctx).Next(&row)
		if errors.Is(err, iterator.Done) {
			return errors.New(table + " has lost its row; drop that table, and the next writer makes it anew")
		}
		return err
	})
	return row, err
}
