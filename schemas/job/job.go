// Package job holds what every step of a pipeline knows about its run.
package job

import (
	"errors"
	"regexp"
	"strconv"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

// Job travels to the workers inside each DoFn, since they never parse flags.
type Job struct {
	RunID    string
	Kind     string // of the run, such as tables.Backfill
	Metering config.Metering
	// Now is the present for the whole run, in Unix nanoseconds, so that a retry decides alike.
	Now int64
	// Range holds the windows to compute. Records of others are out of range.
	Range calendar.Span
	// Shards is the number of keys over which work is spread. More keys let more workers help.
	Shards int
	// TakesJunk says that no share of rejects fails the run.
	TakesJunk bool
	// Aside is nil unless a backfill has to set records aside.
	Aside *Aside

	// Folders that the launching program and all workers share.
	Scratch string // for parked blocks; if empty, blocks cross the runner
	Reports string
	Output  string // for files of rows

	Live *Live // nil unless the job streams from a subscription
}

// Live is what a stream from a subscription adds to a job.
type Live struct {
	Subscription string
	Archive      string
	ArchiveID    string
	Warehouse    string // which workers write to as they go
	Revision     int64
	// Delay is how long after its publish time a message may be delivered without being a backlog.
	Delay time.Duration
	// InProcess says that all steps share one process.
	InProcess bool

	// First is the archive's segment from which state is rebuilt. Earlier runs have written all that
	// comes of the segments up to Committed, and the windows that had closed by CommittedMark.
	First, Committed, CommittedMark int64
}

// Lineage is the same for streams that count a meter's events alike, from one origin and in one
// order. It is empty for a backfill.
func (j *Job) Lineage(c *config.Config, m *config.Meter) string {
	switch {
	case j.Live != nil:
		return c.Lineage(m, j.Live.ArchiveID)
	case j.Streaming():
		return c.Lineage(m, j.RunID)
	}
	return ""
}

// Stride is the length of Beam's windows. It is that of the metering windows, except over files on
// Prism. Prism spends as long on a window as on a hundred events, and holds every window in memory, so
// there each of Beam's windows carries many metering windows.
func (j *Job) Stride(window time.Duration) time.Duration {
	if j.Live != nil || j.Scratch == "" {
		return window
	}
	return 360 * window
}

// Streaming reports whether the job makes fast numbers.
func (j *Job) Streaming() bool { return j.Kind == tables.Stream }

// Mark wraps a step's error so that Cause can find it in what the runner makes of it.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return errors.New("tallyline: " + strconv.Quote(err.Error()))
}

var marked = regexp.MustCompile(`tallyline: ("(?:[^"\\]|\\.)*")`)

// Cause returns the error that a step marked, or else the runner's own.
func Cause(runnerErr error) error {
	if match := marked.FindStringSubmatch(runnerErr.Error()); match != nil {
		if text, err := strconv.Unquote(match[1]); err == nil {
			return errors.New(text)
		}
	}
	return runnerErr
}
