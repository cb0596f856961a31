package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/dataflow/dataflowlib"
	"github.com/googleapis/gax-go/v2"
	"golang.org/x/oauth2"
	df "google.golang.org/api/dataflow/v1b3"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"tallyline/io/notice"
	"tallyline/schemas/job"
)

const streamingJob = "JOB_TYPE_STREAMING"

// dataflowJob is one that has been submitted.
type dataflowJob struct {
	jobs                *df.ProjectsLocationsJobsService
	project, region, id string
}

func dataflowClient(ctx context.Context, endpoint string) (*df.Service, error) {
	if strings.HasPrefix(endpoint, "http://") { // credentials never travel in the clear
		return df.NewService(ctx, option.WithEndpoint(endpoint), option.WithoutAuthentication())
	}
	return dataflowlib.NewClient(ctx, endpoint)
}

// submitJob is not cut short by ctx, since a job whose id is unknown could not be cancelled.
func submitJob(ctx context.Context, o *DataflowOptions, request *df.Job) (*dataflowJob, error) {
	client, err := dataflowClient(context.WithoutCancel(ctx), o.Endpoint)
	if err != nil {
		return nil, err
	}
	j := &dataflowJob{jobs: client.Projects.Locations.Jobs, project: o.Project, region: o.Region}
	err = notice.Retry(ctx, "submit to Dataflow", func() error {
		created, err := dataflowlib.Submit(ctx, client, o.Project, o.Region, request, o.Update)
		if err == nil {
			j.id = created.Id
		}
		return classify(err)
	})
	switch status(err) {
	case http.StatusConflict:
		return nil, fmt.Errorf("a job of that name is active; wait for it to end, drain it, or add --update: %w", err)
	case http.StatusForbidden:
		return nil, fmt.Errorf(
			"the caller needs roles/dataflow.developer, and roles/iam.serviceAccountUser on the workers' account: %w",
			err,
		)
	}
	if err == nil {
		notice.Printf("Dataflow runs %s as job %s.", request.Name, j.id)
	}
	return j, err
}

// status returns the HTTP status of an error, or zero.
func status(err error) int {
	if refusal, ok := errors.AsType[*googleapi.Error](err); ok {
		return refusal.Code
	}
	return 0
}

// classify marks an error as permanent, unless it is the network's, a rate limit or a server's fault.
func classify(err error) error {
	code := status(err)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response != nil {
		code = refusal.Response.StatusCode
	}
	network := code == 0 &&
		(errors.As(err, new(*url.Error)) || errors.As(err, new(*net.OpError)) || errors.Is(err, io.ErrUnexpectedEOF))
	if err == nil || network || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError {
		return err
	}
	return notice.Permanent(err)
}

func (j *dataflowJob) await(ctx context.Context) error {
	pauses := gax.Backoff{Initial: time.Second, Max: 15 * time.Second, Multiplier: 1.2}
	for gax.Sleep(ctx, pauses.Pause()) == nil {
		found, err := j.jobs.Get(j.project, j.region, j.id).Context(ctx).Do()
		if code := status(err); code == http.StatusForbidden || code == http.StatusNotFound {
			return fmt.Errorf("asking after the Dataflow job %s, which may still run: %w", j.id, err)
		}
		if err != nil {
			if ctx.Err() == nil {
				notice.Printf("Cannot ask after the Dataflow job %s, and will try again: %v", j.id, err)
			}
			continue
		}
		switch state := strings.TrimPrefix(found.CurrentState, "JOB_STATE_"); state {
		case "DONE":
			return nil
		case "FAILED":
			return j.failure(ctx)
		case "CANCELLED", "DRAINED", "UPDATED":
			return &EndedError{Job: j.id, State: strings.ToLower(state)}
		case "RUNNING":
			if found.Type != streamingJob {
				continue
			}
			if cause := j.lastingFault(ctx); cause != nil {
				j.cancel(ctx, j.id)
				return cause
			}
		}
	}
	j.cancel(ctx, j.id)
	return context.Cause(ctx)
}

// cancel ends a job of the same region, even if ctx has ended.
func (j *dataflowJob) cancel(ctx context.Context, id string) {
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer cancel()
	err := notice.Retry(parting, "cancel the Dataflow job "+id, func() error {
		cancelled := &df.Job{RequestedState: "JOB_STATE_CANCELLED"}
		_, err := j.jobs.Update(j.project, j.region, id, cancelled).Context(parting).Do()
		return classify(err)
	})
	hasEnded := status(err) == http.StatusBadRequest || status(err) == http.StatusConflict
	if err != nil && !hasEnded {
		notice.Printf("Cannot cancel the Dataflow job %s, so do that by hand: %v", id, err)
	}
}

// A fault lasts if steps have failed so many times within faultMemory, over faultSpan or more.
// Bundles that fail together, as when a worker is lost, are then no reason to give up.
const (
	faultRepeats = 3
	faultSpan    = time.Minute
	faultMemory  = 10 * time.Minute
)

// lastingFault returns the newest error of a stream's steps if they keep failing, since Dataflow would
// retry them for ever. Their texts may differ, as by the name of a file.
func (j *dataflowJob) lastingFault(ctx context.Context) (cause error) {
	var times []time.Time
	since := time.Now().Add(-faultMemory).UTC().Format(time.RFC3339)
	err := j.errorMessages().StartTime(since).Pages(ctx, func(page *df.ListJobMessagesResponse) error {
		for _, message := range page.JobMessages { // oldest first
			at, err := time.Parse(time.RFC3339, message.Time)
			if marked := markedIn(message); marked != nil && err == nil {
				cause, times = marked, append(times, at)
			}
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		notice.Printf("Cannot read the errors of the Dataflow job %s, and will try again: %v", j.id, err)
	}
	if len(times) < faultRepeats || times[len(times)-1].Sub(times[0]) < faultSpan {
		return nil
	}
	return cause
}

func (j *dataflowJob) errorMessages() *df.ProjectsLocationsJobsMessagesListCall {
	return j.jobs.Messages.List(j.project, j.region, j.id).MinimumImportance("JOB_MESSAGE_ERROR")
}

// markedIn returns the step's own error that a message carries, or nil.
func markedIn(message *df.JobMessage) error {
	whole := errors.New(message.MessageText)
	if cause := job.Cause(whole); !errors.Is(cause, whole) {
		return cause
	}
	return nil
}

// failure finds a step's own error among the job's messages, or else gives the last one.
func (j *dataflowJob) failure(ctx context.Context) error {
	err := fmt.Errorf("the Dataflow job %s failed; its logs say why", j.id)
	found, listErr := j.errorMessages().Context(ctx).Do()
	if listErr != nil {
		return err
	}
	for _, message := range found.JobMessages {
		err = fmt.Errorf("the Dataflow job %s failed: %s", j.id, message.MessageText)
		if cause := markedIn(message); cause != nil {
			return cause
		}
	}
	return err
}

// EndedError says that someone else ended a job before its input did.
type EndedError struct{ Job, State string }

func (e *EndedError) Error() string { return fmt.Sprintf("the job %s was %s", e.Job, e.State) }

// Orderly reports whether the job wrote all that it had read, or handed it on to another.
func (e *EndedError) Orderly() bool { return e.State != "cancelled" }
