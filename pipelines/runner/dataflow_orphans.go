package runner

import (
	"context"
	"errors"
	"maps"

	df "google.golang.org/api/dataflow/v1b3"

	"tallyline/io/notice"
)

const (
	warehouseLabel = "tallyline-warehouse"
	runLabel       = "tallyline-run"
)

// Succeeding names the warehouse by a digest, since a label takes few characters.
func (d *dataflow) Succeeding(warehouse string) Runner {
	return &dataflow{Options: d.Options, warehouse: digest([]byte(warehouse))[:32]}
}

// label lets later streams find a live stream's job.
func (d *dataflow) label(request *df.Job, run string) {
	if d.warehouse == "" {
		return
	}
	labels := map[string]string{}
	maps.Copy(labels, request.Labels)
	labels[warehouseLabel], labels[runLabel] = d.warehouse, run
	request.Labels = labels
}

// cancelOrphans cancels the jobs of runs before own. They cost money but harm no number, so a failure
// does not end the stream.
func (j *dataflowJob) cancelOrphans(ctx context.Context, own *df.Job) {
	searching, cancel := context.WithTimeout(ctx, 2*farewell)
	defer cancel()
	err := notice.Retry(searching, "look for the Dataflow jobs of earlier streams", func() error {
		var faults error // one job that cannot be read must not hide the others
		err := j.jobs.List(j.project, j.region).
			Filter("ACTIVE").
			Pages(searching, func(page *df.ListJobsResponse) error {
				for _, other := range page.Jobs {
					faults = errors.Join(faults, j.cancelIfOrphan(searching, own, other))
				}
				return nil
			})
		return classify(errors.Join(err, faults))
	})
	if err != nil && ctx.Err() == nil {
		notice.Printf("Cannot look for the Dataflow jobs of earlier streams, so cancel any by hand: %v", err)
	}
}

func (j *dataflowJob) cancelIfOrphan(ctx context.Context, own, listed *df.Job) error {
	// An active job of the same name is own, or the one that it updates.
	if listed.Type != streamingJob || listed.Name == own.Name {
		return nil
	}
	// A summary need not have labels.
	other, err := j.jobs.Get(j.project, j.region, listed.Id).View("JOB_VIEW_DESCRIPTION").Context(ctx).Do()
	if err == nil && other.Labels[warehouseLabel] == own.Labels[warehouseLabel] &&
		other.Labels[runLabel] < own.Labels[runLabel] {
		notice.Printf("Cancelling the Dataflow job %s, which the run %s has left behind.", listed.Id,
			other.Labels[runLabel])
		j.cancel(ctx, listed.Id)
	}
	return err
}
