// Package reports carries the steps' reports to the program that launched the job.
package reports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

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
func Collect(dir string, total *tally.Report) error {
	entries, err := blob.At(dir).List(dir)
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Path, extension) {
			continue
		}
		report := tally.NewReport("")
		text, err := blob.ReadFile(entry.Path)
		if err == nil {
			err = errors.Join(json.Unmarshal(text, report), blob.At(dir).Remove(entry.Path))
		}
		if err != nil {
			return fmt.Errorf("reading the report %s: %w", entry.Path, err)
		}
		total.Merge(report)
	}
	return err
}

// AskToStop tells a live job to finish what it has, and end.
func AskToStop(j *job.Job) error { return blob.At(j.Reports).Put(blob.Join(j.Reports, "stop"), nil) }

// AskedToStop reports whether AskToStop was called.
func AskedToStop(j *job.Job) bool { return blob.Exists(blob.Join(j.Reports, "stop")) }
