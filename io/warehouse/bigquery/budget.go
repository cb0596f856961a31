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
	job, refused := errors.AsType[*gcp.Error](err)
	call, failed := errors.AsType[*googleapi.Error](err)
	const reason = "bytesBilledLimitExceeded"
	return errors.Is(err, errSpent) || refused && job.Reason == reason || failed && len(call.Errors) > 0 && call.Errors[0].Reason == reason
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

// reserve returns the cap of one query. settle gives back what the query did not use.
func (b *budget) reserve(now time.Time) (limit int64, settle func(billed int64), err error) {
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
		return 0, nil, fmt.Errorf("%w: %s; wait until midnight UTC, or raise it", errSpent, humanize.IBytes(uint64(b.perDay)))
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

// billedFor takes the worst for a job whose end was not seen.
func billedFor(job *gcp.Job, limit int64) int64 {
	state := job.LastStatus()
	if state == nil || !state.Done() {
		return limit
	}
	if state.Statistics != nil {
		if details, ok := state.Statistics.Details.(*gcp.QueryStatistics); ok {
			return details.TotalBytesBilled
		}
	}
	return 0
}
