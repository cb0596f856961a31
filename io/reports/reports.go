// Package reports carries the steps' reports to the program that launched the job.
package reports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"golang.org/x/sync/errgroup"

	"tallyline/io/blob"
	"tallyline/io/notice"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/schemas/tally"
)

const extension = ".json"

// Save stores a report under its ID, in place of any that an earlier attempt left. It also adds the
// report's counts to Beam's counters, for the runner's own pages.
func Save(ctx context.Context, j *job.Job, report *tally.Report) error {
	total := report.Total(func(calendar.Day) bool { return true })
	for name, n := range total.All() {
		if n > 0 {
			beam.NewCounter("tallyline", name).Inc(ctx, n)
		}
	}
	if j.Reports == "" { // no program waits for this job
		return nil
	}
	err := write(j.Reports, report)
	if err == nil {
		return nil
	}
	if j.Live != nil { // a live stream only shows its reports
		notice.Printf("Cannot save a report, so the status will lack some records: %v", err)
		return nil
	}
	return fmt.Errorf("saving a report: %w", err)
}

func write(dir string, report *tally.Report) error {
	text, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return blob.At(dir).Put(blob.Join(dir, report.ID+extension), text)
}

// Collect adds the reports in dir to total, and removes them.
func Collect(dir string, total *tally.Report) error { return new(Collector).Collect(dir, total) }

// Collector collects from a running job, which after a rollback saves some reports again. The zero
// value is ready.
type Collector struct {
	// The paths taken since rotatedAt, and in the span before that.
	recent, older map[string]bool
	rotatedAt     time.Time
}

// longestRollback is how long a report is remembered at least.
const longestRollback = 30 * time.Minute

// Collect adds the reports in dir that it has not seen yet to total, and removes them all.
func (c *Collector) Collect(dir string, total *tally.Report) error {
	if time.Since(c.rotatedAt) > longestRollback {
		c.older = c.recent
		c.recent = map[string]bool{}
		c.rotatedAt = time.Now()
	}
	entries, err := blob.At(dir).List(dir)
	var mutex sync.Mutex
	var reads errgroup.Group
	reads.SetLimit(1)
	if blob.IsRemote(dir) {
		reads.SetLimit(blob.Parallel)
	}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Path, extension) {
			continue
		}
		reads.Go(func() error {
			report, err := take(entry.Path)
			if err != nil {
				return fmt.Errorf("reading the report %s: %w", entry.Path, err)
			}
			mutex.Lock()
			defer mutex.Unlock()
			if !c.recent[entry.Path] && !c.older[entry.Path] {
				c.recent[entry.Path] = true
				total.Merge(report)
			}
			return nil
		})
	}
	return errors.Join(err, reads.Wait())
}

// take reads a report and removes it.
func take(path string) (*tally.Report, error) {
	text, err := blob.ReadFile(path)
	if err != nil {
		return nil, err
	}
	report := tally.NewReport("")
	return report, errors.Join(json.Unmarshal(text, report), blob.At(path).Remove(path))
}
