package stream

import (
	"time"

	"tallyline/io/archive"
	"tallyline/io/notice"
	"tallyline/io/reports"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/schemas/tally"
)

// Status is what a live stream has done since it started.
type Status struct {
	RunID string
	tally.Counts
	// Newest is the latest arrival read, and Mark the watermark. Both are zero at first.
	Newest, Mark time.Time
}

// collectStatus adds the job's new reports to total, which stays the same size however long the stream runs.
func collectStatus(collector *reports.Collector, j *job.Job, total *tally.Report) Status {
	if err := collector.Collect(j.Reports, total); err != nil {
		notice.Printf("Cannot read the stream's status: %v", err)
	}
	total.Undated = total.Total(func(calendar.Day) bool { return true })
	clear(total.Days)
	clear(total.Windows)
	status := Status{RunID: j.RunID, Counts: total.Undated}
	if archive.Marked(total.Newest) {
		status.Newest = time.Unix(0, total.Newest)
	}
	if archive.Marked(total.Mark) {
		status.Mark = time.Unix(0, total.Mark)
	}
	return status
}
