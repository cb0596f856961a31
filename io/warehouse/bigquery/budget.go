package bigquery

import (
	"errors"
	"fmt"
	"sync"
	"time"

	gcp "cloud.google.com/go/bigquery"
	"github.com/dustin/go-humanize"
	"google.golang.org/api/googleapi"
)

// LeastBilled is what BigQuery bills for the smallest query of one table.
const LeastBilled = 10 << 20

var errSpent = errors.New("the day's budget is spent")

// OverBudget reports whether Budget kept a query from running.
func OverBudget(err error) bool {
	const reason = "bytesBilledLimitExceeded"
	if job, ok := errors.AsType[*gcp.Error](err); ok && job.Reason == reason {
		return true
	}
	if call, ok := errors.AsType[*googleapi.Error](err); ok && len(call.Errors) > 0 {
		return call.Errors[0].Reason == reason
	}
	return errors.Is(err, errSpent)
}

// budget caps the bytes that this process is billed for. A nil one caps nothing.
type budget struct {
	perQuery, perDay int64

	mutex sync.Mutex
	day   time.Time
	spent int64 // that day, with the whole cap of each query that is still running
}

// Budget makes BigQuery refuse any query that would bill more than perQuery bytes, or more than is left
// of perDay on this UTC day. Call it before the dataset is used.
func (d *Dataset) Budget(perQuery, perDay int64) {
	d.budget = &budget{perQuery: perQuery, perDay: perDay}
}

// reserve returns the cap of one query. refund gives back what the query did not use.
func (b *budget) reserve(now time.Time) (limit int64, refund func(billed int64), err error) {
	if b == nil {
		return 0, func(int64) {}, nil
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	day := now.UTC().Truncate(24 * time.Hour)
	if day.After(b.day) {
		b.day, b.spent = day, 0
	}
	limit = min(b.perQuery, b.perDay-b.spent)
	if limit < LeastBilled {
		perDay := humanize.IBytes(uint64(b.perDay))
		return 0, nil, fmt.Errorf("%w: %s; wait until midnight UTC, or raise it", errSpent, perDay)
	}
	b.spent += limit
	return limit, func(billed int64) {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		if b.day.Equal(day) {
			b.spent -= limit - billed
		}
	}, nil
}

// billedFor returns the bytes that a job was billed for, or its whole cap if its end was not seen.
func billedFor(job *gcp.Job, limit int64) int64 {
	state := job.LastStatus()
	if state == nil || !state.Done() {
		return limit
	}
	if details := queryStatistics(job); details != nil {
		return details.TotalBytesBilled
	}
	return 0
}
