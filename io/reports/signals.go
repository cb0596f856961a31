package reports

import (
	"tallyline/io/blob"
	"tallyline/schemas/job"
)

// A signal between a live job and the program that launched it is an empty file among the reports.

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
