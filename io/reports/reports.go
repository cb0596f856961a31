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
	text, err := json.Marshal(report)
	if err == nil {
		err = blob.At(j.Reports).Put(blob.Join(j.Reports, report.ID+extension), text)
	}
	if err != nil && j.Live != nil { // which only shows them
		notice.Printf("Cannot save a report, so the status will lack some records: %v", err)
	} else if err != nil {
		return fmt.Errorf("saving a report: %w", err)
	}
	return nil
}

// Collect adds the reports in dir to total, and removes them.
func Collect(dir string, total *tally.Report) error { return new(Collector).Collect(dir, total) }

// Collector collects from a running job, which after a rollback saves some reports again. The zero
// value is ready.
type Collector struct {
	// The paths taken since turned, and in the span before that.
	recent, older map[string]bool
	turned        time.Time
}

// longestRollback is how long a report is remembered at least.
const longestRollback = 30 * time.Minute

// Collect adds the reports in dir that it has not seen yet to total, and removes them all.
func (c *Collector) Collect(dir string, total *tally.Report) error {
	if time.Since(c.turned) > longestRollback {
		c.recent, c.older, c.turned = map[string]bool{}, c.recent, time.Now()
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
			mutex.Lock()
			defer mutex.Unlock()
			if err == nil && !c.recent[entry.Path] && !c.older[entry.Path] {
				c.recent[entry.Path] = true
				total.Merge(report)
			}
			return err
		})
	}
	return errors.Join(err, reads.Wait())
}

func take(path string) (*tally.Report, error) {
	report := tally.NewReport("")
	text, err := blob.ReadFile(path)
	if err == nil {
		err = errors.Join(json.Unmarshal(text, report), blob.At(path).Remove(path))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the report %s: %w", path, err)
	}
	return report, nil
}

// AskToStop tells a live job to finish what it has, and end.
func AskToStop(j *job.Job) error { return raise(j, "stop") }

// AskedToStop reports whether AskToStop was called.
func AskedToStop(j *job.Job) bool { return raised(j, "stop") }

// SayAllWritten is a live job's answer to AskToStop.
func SayAllWritten(j *job.Job) error { return raise(j, "written") }

// AllWritten reports whether SayAllWritten was called.
func AllWritten(j *job.Job) bool { return raised(j, "written") }

func raise(j *job.Job, signal string) error {
	if j.Reports == "" {
		return nil
	}
	return blob.At(j.Reports).Put(blob.Join(j.Reports, signal), nil)
}

func raised(j *job.Job, signal string) bool {
	return j.Reports != "" && blob.Exists(blob.Join(j.Reports, signal))
}
