package clear

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"tallyline/io/blob"
	"tallyline/io/parcel"
	"tallyline/schemas/job"
)

// The Feeder and the pipeline talk through files in the job's reports folder. The Feeder writes
// a tickInput, Ticks emits it, and Finish answers with an empty file.

const pollEvery = 10 * time.Millisecond

// tickInput is all that the steps need for one tick.
type tickInput struct {
	// Segment is the last one that the tick settles.
	Segment           int64
	Versions, Parties parcelsByShard
}

type parcelsByShard map[int][]parcel.Parcel

func (p parcelsByShard) add(shard int, b parcel.Batch) { p[shard] = append(p[shard], b.Parcels...) }

// newTickInput always has shard 0, so that even an empty tick reaches the last step.
func newTickInput() *tickInput {
	return &tickInput{Versions: parcelsByShard{0: nil}, Parties: parcelsByShard{0: nil}}
}

func tickPath(j *job.Job, number int64) string {
	return blob.Join(j.Reports, fmt.Sprint("tick-", number))
}

func finishedPath(j *job.Job, segment int64) string {
	return blob.Join(j.Reports, fmt.Sprint("finished-", segment))
}

// run gives the pipeline its next tick, and returns once all steps are done with it.
func (t *tickInput) run(ctx context.Context, j *job.Job, number int64) error {
	text, err := json.Marshal(t)
	if err != nil {
		return err
	}
	store := blob.At(j.Reports)
	if err := store.Put(tickPath(j, number), text); err != nil {
		return err
	}
	finished := finishedPath(j, t.Segment)
	for !blob.Exists(finished) {
		time.Sleep(pollEvery)
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return errors.Join(store.Remove(tickPath(j, number)), store.Remove(finished))
}
