// Package decode validates records, and reduces each to an event: its identity, its times and what
// it means to each meter.
package decode

import (
	"context"
	"errors"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/schemas/event"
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
	// Large inputs are deduplicated a slice at a time, which must fit a worker's memory. Later steps take any key.
	slice := int64(parkedShardBytes)
	if j.Scratch == "" {
		slice = carriedShardBytes
	}
	j.Shards = max(j.Shards, int(min(plainSizeOf(inputs)*(1+mostReadings(&j))/2/slice, mostShards)))
	events, rejects = beam.ParDo2(s, &filesFn{Job: j}, Tasks(s, j, inputs))
	if j.Scratch == "" {
		return parcel.Shuffle(s, events), rejects
	}
	return parcel.Gather(s, j.Shards, events), rejects
}

const (
	// The input of a shard, whose events are held all at once if blocks cross the runner, and else bucket by bucket.
	// Fewer shards are faster: a bucket then has more events of each series.
	carriedShardBytes = 128 << 20
	parkedShardBytes  = 16 << 30
	hugeBytes         = 4 << 30
	mostShards        = 4096
)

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
	total, dealt := sizeOf(inputs), int64(0)
	tasks := []Task{{Huge: total > hugeBytes}}
	for i, input := range inputs {
		if dealt*int64(j.Shards) > total*int64(len(tasks)) {
			tasks = append(tasks, Task{First: int64(i), Huge: total > hugeBytes})
		}
		tasks[len(tasks)-1].add(input)
		dealt += input.Size
	}
	return parcel.Spread(s, tasks)
}

type filesFn struct{ Job job.Job }

func (fn *filesFn) ProcessElement(ctx context.Context, task Task, events func(int, parcel.Batch), rejects func(tables.Batch)) error {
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

// IdentityBuckets is the number of buckets in a parcel of events.
const IdentityBuckets = 256

// NewIdentityPacker returns a packer that puts all deliveries of an identity in one bucket of one
// shard. No tenant or ad, however busy, makes a shard hot.
func NewIdentityPacker(shards int, store *parcel.Store, send func(shard int, p parcel.Parcel)) Packer {
	return &identityPacker{router: parcel.NewRouter(shards, IdentityBuckets), store: store, send: send}
}

type identityPacker struct {
	router *parcel.Router
	store  *parcel.Store
	send   func(int, parcel.Parcel)
}

func (p *identityPacker) Add(packed event.Packed) error {
	p.router.Add(packed.Fingerprint().Hi, packed)
	if p.router.Full() {
		return p.Flush()
	}
	return nil
}

func (p *identityPacker) Flush() error { return p.router.Flush(p.store, p.send) }
