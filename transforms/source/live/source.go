// Package live is the source of a stream from a subscription, on any runner. Messages go into the
// archive, and events come out of it, with the number of a segment as the position. So a restart, a
// rollback to a checkpoint and a relaunch are all just reading on from an earlier segment.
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
// each identity shard and segment, a PCollection<tables.Batch> of rejects, and a
// PCollection<KV<int, []byte>> of marks for Commit. It ends when the job is asked to stop.
func Subscription(s beam.Scope, j job.Job) (events, rejects, marks beam.PCollection) {
	// Dataflow updates a job only if its steps keep their names, and state is of use only to a job with
	// the same meters, keys and archive.
	stateKey := crc32.ChecksumIEEE(fmt.Append(nil, j.Metering, j.Shards, j.Live.ArchiveID))
	s = s.Scope(fmt.Sprintf("Subscription %08x", stateKey))
	return beam.ParDo3(s, &sourceFn{Job: j}, beam.Impulse(s))
}

// sourceFn is a splittable DoFn whose restriction is the numbers of the segments that it has yet to read.
type sourceFn struct {
	Job job.Job

	config   *config.Config
	calendar calendar.Calendar
	archive  *archive.Archive
	cursor   *archive.Cursor
	decoder  *decode.Worker

	// What the last segment that was read held.
	byShard [][]parcel.Parcel
	rejects []tables.Batch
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
	ctx context.Context,
	watermark *sdf.ManualWatermarkEstimator,
	tracker *sdf.LockRTracker,
	_ []byte,
	events func(beam.EventTime, int, parcel.Batch),
	rejects func(beam.EventTime, tables.Batch),
	marks func(beam.EventTime, int, []byte),
) (sdf.ProcessContinuation, error) {
	archiver, err := archiverOf(&fn.Job, fn.config, fn.archive)
	if err != nil {
		return sdf.StopProcessing(), job.Mark(err)
	}
	if reports.AskedToStop(&fn.Job) {
		archiver.Stop()
	}
	if tick.Crowded(&fn.Job) {
		time.Sleep(longestTurn / 10)
	}
	next := tracker.GetRestriction().(offsetrange.Restriction).Start
	if ended, err := archiver.await(next); ended {
		tracker.TryClaim(int64(math.MaxInt64))
		marks(afterEverything, 0, nil)
		return sdf.StopProcessing(), job.Mark(err)
	}
	began := time.Now()
	for next <= archiver.Last() && time.Since(began) < longestTurn && !tick.Crowded(&fn.Job) {
		segment, err := fn.read(ctx, next)
		if err != nil || !tracker.TryClaim(segment.Number) {
			return sdf.StopProcessing(), job.Mark(err)
		}
		fn.emitEvents(segment, events)
		if segment.Number > fn.Job.Live.Committed { // earlier ones only rebuild state
			err = fn.account(ctx, segment, rejects, marks)
		}
		watermark.UpdateWatermark(tick.EventTime(fn.calendar, segment.Mark).ToTime())
		if err != nil {
			return sdf.StopProcessing(), job.Mark(err)
		}
		next = segment.Number + 1
	}
	return sdf.ResumeProcessingIn(0), nil
}

func (fn *sourceFn) emitEvents(segment archive.Segment, emit func(beam.EventTime, int, parcel.Batch)) {
	at := tick.EventTime(fn.calendar, segment.From)
	for shard, parcels := range fn.byShard {
		batch := parcel.Batch{Parcels: parcels, Sequence: segment.Number, Watermark: segment.From}
		emit(at, shard, tick.Sent(&fn.Job, batch))
	}
}

// account emits a segment's rejects and its mark, and saves its report.
func (fn *sourceFn) account(
	ctx context.Context,
	segment archive.Segment,
	rejects func(beam.EventTime, tables.Batch),
	marks func(beam.EventTime, int, []byte),
) error {
	for _, batch := range fn.rejects {
		rejects(tick.EventTime(fn.calendar, segment.From), batch)
	}
	if archive.Marked(segment.Mark) {
		marks(tick.EventTime(fn.calendar, segment.Mark)-1, 0, packMark(segment))
	}
	fn.decoder.Report.Newest = segment.Newest
	fn.decoder.Report.Mark = segment.Mark
	return reports.Save(ctx, &fn.Job, fn.decoder.Report)
}

// read decodes the first segment from a number on, and waits out an archive that is away.
func (fn *sourceFn) read(ctx context.Context, number int64) (archive.Segment, error) {
	var segment archive.Segment
	var messages *files.Reader
	err := notice.Retry(ctx, "read the archive", func() (err error) {
		segment, messages, err = fn.cursor.Read(number)
		return err
	})
	if err != nil {
		return segment, err
	}
	fn.byShard = make([][]parcel.Parcel, fn.Job.Shards)
	fn.rejects = nil
	if fn.decoder == nil {
		fn.decoder = fn.newDecoder()
	}
	// The segment's own time stands for the present, so it reads the same every time.
	fn.decoder.Begin(fmt.Sprint("decode-", segment.Number), segment.Newest)
	err = messages.Each(func(chunk *files.Chunk) error { return fn.decoder.Decode(chunk, 0, nil) })
	return segment, cmp.Or(err, fn.decoder.Flush())
}

func (fn *sourceFn) newDecoder() *decode.Worker {
	keepEvents := func(shard int, p parcel.Parcel) { fn.byShard[shard] = append(fn.byShard[shard], p) }
	keepRejects := func(rows tables.Batch) { fn.rejects = append(fn.rejects, rows) }
	packer := decode.NewIdentityPacker(fn.Job.Shards, parcel.NewStore(""), keepEvents)
	return decode.NewWorker(fn.config, fn.Job.RunID, time.Time{}, packer, keepRejects)
}
