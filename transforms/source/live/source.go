// Package live is the source of a stream from Pub/Sub, on any runner. Messages go into the archive,
// and events come out of it, with the number of a segment as the position. So a restart, a rollback
// to a checkpoint and a relaunch are all just reading on from an earlier segment.
package live

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"math"
	"reflect"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/rtrackers/offsetrange"

	"tallyline/io/archive"
	"tallyline/io/files"
	"tallyline/io/notice"
	"tallyline/io/parcel"
	"tallyline/io/reports"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/decode"
	"tallyline/transforms/internal/tick"
)

func init() { beam.RegisterType(reflect.TypeFor[*sourceFn]()) }

// Subscription returns an unbounded PCollection<KV<int, parcel.Batch>> with a batch of events for
// each identity shard and segment, a PCollection<tables.Batch> of rejects, and the marks for Settle.
func Subscription(s beam.Scope, j job.Job) (events, rejects, marks beam.PCollection) {
	// Dataflow updates a job only if its steps keep their names, and state is of use only to a job with
	// the same meters, keys and archive.
	s = s.Scope(fmt.Sprintf("Subscription %08x", crc32.ChecksumIEEE(fmt.Append(nil, j.Metering, j.Shards, j.Live.ArchiveID))))
	return beam.ParDo3(s, &sourceFn{Job: j}, beam.Impulse(s))
}

type sourceFn struct {
	Job job.Job

	config   *config.Config
	calendar calendar.Calendar
	archive  *archive.Archive
	cursor   *archive.Cursor
	decoder  *decode.Worker
	byShard  [][]parcel.Parcel
	rejects  []tables.Batch
}

func (fn *sourceFn) Setup() (err error) {
	if fn.config, err = fn.Job.Metering.Config(); err != nil {
		return err
	}
	if fn.archive, err = archive.Create(fn.Job.Live.Archive); err != nil {
		return job.Mark(err)
	}
	fn.calendar, fn.cursor = fn.config.Calendar(), fn.archive.NewCursor()
	return nil
}

func (fn *sourceFn) Teardown() {
	if fn.cursor != nil {
		fn.cursor.Close()
	}
}

func (fn *sourceFn) CreateInitialRestriction([]byte) offsetrange.Restriction {
	return offsetrange.Restriction{Start: fn.Job.Live.First, End: math.MaxInt64}
}

func (fn *sourceFn) SplitRestriction(_ []byte, segments offsetrange.Restriction) []offsetrange.Restriction {
	return []offsetrange.Restriction{segments}
}

func (fn *sourceFn) RestrictionSize([]byte, offsetrange.Restriction) float64 { return 1 }

func (fn *sourceFn) CreateTracker(segments offsetrange.Restriction) *sdf.LockRTracker {
	return tick.NewTracker(segments)
}

// TruncateRestriction ends the source when its job is drained. The archive has what is left.
func (fn *sourceFn) TruncateRestriction(tracker *sdf.LockRTracker, _ []byte) offsetrange.Restriction {
	start := tracker.GetRestriction().(offsetrange.Restriction).Start
	return offsetrange.Restriction{Start: start, End: start}
}

func (fn *sourceFn) InitialWatermarkEstimatorState(beam.EventTime, offsetrange.Restriction, []byte) int64 {
	return time.Date(1950, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli() // before the first tick, at any lateness
}

func (fn *sourceFn) CreateWatermarkEstimator(millis int64) *sdf.ManualWatermarkEstimator {
	return tick.NewWatermark(millis)
}

func (fn *sourceFn) WatermarkEstimatorState(watermark *sdf.ManualWatermarkEstimator) int64 {
	return watermark.State.UnixMilli()
}

// longestTurn is how long the source works or waits before it lets the runner commit.
const longestTurn = 200 * time.Millisecond

func (fn *sourceFn) ProcessElement(
	ctx context.Context, watermark *sdf.ManualWatermarkEstimator, tracker *sdf.LockRTracker, _ []byte,
	events func(beam.EventTime, int, parcel.Batch), rejects func(beam.EventTime, tables.Batch), marks func(beam.EventTime, int, []byte),
) (sdf.ProcessContinuation, error) {
	in, err := ingestOf(&fn.Job, fn.config, fn.archive)
	if err != nil {
		return sdf.StopProcessing(), job.Mark(err)
	}
	if reports.AskedToStop(&fn.Job) {
		in.stop()
	}
	next := tracker.GetRestriction().(offsetrange.Restriction).Start
	if ended := in.await(next, tick.Crowded(&fn.Job)); ended {
		tracker.TryClaim(int64(math.MaxInt64))
		marks(afterEverything, 0, nil)
		return sdf.StopProcessing(), job.Mark(in.err)
	}
	for began := time.Now(); next <= in.last.Load() && time.Since(began) < longestTurn && !tick.Crowded(&fn.Job); {
		segment, err := fn.read(ctx, next)
		if err != nil || !tracker.TryClaim(segment.Number) {
			return sdf.StopProcessing(), job.Mark(err)
		}
		at := tick.EventTime(fn.calendar, segment.From)
		passed := tick.EventTime(fn.calendar, segment.Mark)
		for shard, parcels := range fn.byShard {
			events(at, shard, tick.Sent(&fn.Job, parcel.Batch{Parcels: parcels, Sequence: segment.Number, Watermark: segment.From}))
		}
		next = segment.Number + 1
		if segment.Number > fn.Job.Live.Committed {
			for _, batch := range fn.rejects {
				rejects(at, batch)
			}
			if archive.Marked(segment.Mark) {
				marks(passed-1, 0, packMark(segment))
			}
			fn.decoder.Report.Newest = segment.Newest
			fn.decoder.Report.Mark = segment.Mark
			err = reports.Save(ctx, &fn.Job, fn.decoder.Report)
		}
		watermark.UpdateWatermark(passed.ToTime())
		if err != nil {
			return sdf.StopProcessing(), job.Mark(err)
		}
	}
	return sdf.ResumeProcessingIn(0), nil
}

// read decodes a segment. The present is the segment's own, so it reads the same every time.
func (fn *sourceFn) read(ctx context.Context, number int64) (segment archive.Segment, err error) {
	err = notice.Retry(ctx, "read the archive", func() error {
		var messages *files.Reader
		if segment, messages, err = fn.cursor.Read(number); err != nil {
			return err
		}
		fn.byShard = make([][]parcel.Parcel, fn.Job.Shards)
		fn.rejects = nil
		if fn.decoder == nil {
			packer := decode.NewIdentityPacker(fn.Job.Shards, parcel.NewStore(""), func(shard int, p parcel.Parcel) {
				fn.byShard[shard] = append(fn.byShard[shard], p)
			})
			fn.decoder = decode.NewWorker(fn.config, fn.Job.RunID, time.Time{}, packer, func(rows tables.Batch) { fn.rejects = append(fn.rejects, rows) })
		}
		fn.decoder.Begin(fmt.Sprint("decode-", segment.Number), segment.Newest)
		err := messages.Each(func(chunk *files.Chunk) error { return fn.decoder.Decode(chunk, 0, nil) })
		if err = cmp.Or(err, fn.decoder.Flush()); err != nil {
			return notice.Permanent(err) // its bytes are in memory, so they are damaged
		}
		return nil
	})
	return segment, err
}
