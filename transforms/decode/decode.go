// Package decode validates records, and reduces each to an event: its identity, its times and what
// it means to each meter.
//
// Files is the Beam transform. It gives each core a Worker, which accounts for the records that its
// Decoder reads. A Decoder compiles the config into a plan, and takes each record through four steps:
// properties.go, contract.go, identity.go and readings.go. They run for every record, so they avoid
// allocating.
package decode

import (
	"context"
	"errors"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
)

func init() {
	beam.RegisterType(reflect.TypeFor[Task]())
	beam.RegisterType(reflect.TypeFor[*filesFn]())
	register.Emitter1[tables.Batch]()
}

// Files reads all the files. It returns a bounded PCollection<KV<int, parcel.Batch>> with one batch
// of events for each identity shard, and a PCollection<tables.Batch> of rejects.
func Files(s beam.Scope, j job.Job, inputs []files.File) (events, rejects beam.PCollection) {
	s = s.Scope("Decode")
	j.Shards = shardsFor(&j, inputs) // later steps take any key
	events, rejects = beam.ParDo2(s, &filesFn{Job: j}, Tasks(s, j, inputs))
	if j.Scratch == "" {
		return parcel.Shuffle(s, events), rejects
	}
	return parcel.Gather(s, j.Shards, events), rejects
}

const (
	// How much input a shard may have. If blocks cross the runner, dedup holds all of a shard's events
	// at once. If they are parked, it holds one bucket's.
	carriedShardBytes = 128 << 20
	parkedShardBytes  = 16 << 30
	mostShards        = 4096

	// hugeBytes is the size from which input is not worth the system's file cache.
	hugeBytes = 4 << 30
)

// shardsFor returns enough shards that each fits a worker's memory. Fewer are faster, since a bucket
// then has more events of each series.
func shardsFor(j *job.Job, inputs []files.File) int {
	shardBytes := int64(parkedShardBytes)
	if j.Scratch == "" {
		shardBytes = carriedShardBytes
	}
	size := plainSizeOf(inputs) * (1 + mostReadings(j)) / 2
	return max(j.Shards, int(min(size/shardBytes, mostShards)))
}

func sizeOf(inputs []files.File) (total int64) {
	for _, input := range inputs {
		total += input.Size
	}
	return total
}

// mostReadings returns how many readings and details an event can have. Each makes it larger by about half.
func mostReadings(j *job.Job) (most int64) {
	c, err := j.Metering.Config()
	if err != nil { // which the first step reports
		return 1
	}
	byType := map[string]int64{}
	for i := range c.Meters {
		m := &c.Meters[i]
		byType[m.EventType] += int64(1 + len(m.Detail))
		most = max(most, byType[m.EventType])
	}
	return most
}

// plainSizeOf guesses how much text the inputs hold.
func plainSizeOf(inputs []files.File) (total int64) {
	const compression = 8
	for _, input := range inputs {
		total += input.Size
		if input.Compressed() {
			total += (compression - 1) * input.Size
		}
	}
	return total
}

// Tasks deals the files out into a PCollection<Task>, in parts of about equal size.
func Tasks(s beam.Scope, j job.Job, inputs []files.File) beam.PCollection {
	total := sizeOf(inputs)
	huge := total > hugeBytes
	tasks := []Task{{Huge: huge}}
	var dealt int64
	for i, input := range inputs {
		if dealt*int64(j.Shards) > total*int64(len(tasks)) {
			tasks = append(tasks, Task{First: int64(i), Huge: huge})
		}
		tasks[len(tasks)-1].add(input)
		dealt += input.Size
	}
	return parcel.Spread(s, tasks)
}

type filesFn struct{ Job job.Job }

func (fn *filesFn) ProcessElement(
	ctx context.Context, task Task, events func(int, parcel.Batch), rejects func(tables.Batch),
) error {
	store := parcel.NewStore(fn.Job.Scratch)
	err := parcel.Relay(func(relay func(func())) error {
		newPacker := func() Packer {
			return NewIdentityPacker(fn.Job.Shards, store, func(shard int, p parcel.Parcel) {
				relay(func() { events(shard, parcel.Batch{Parcels: []parcel.Parcel{p}}) })
			})
		}
		return task.Read(ctx, &fn.Job, newPacker, func(rows tables.Batch) { relay(func() { rejects(rows) }) })
	})
	return job.Mark(errors.Join(err, store.Close()))
}
