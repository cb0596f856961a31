package live

import (
	"context"
	"reflect"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"

	"tallyline/io/archive"
	"tallyline/io/reports"
	"tallyline/io/warehouse/rowfile"
	"tallyline/io/warehouse/sink"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/schemas/wire"
)

func init() { beam.RegisterType(reflect.TypeFor[*commitFn]()) }

const settleEvery = 5 * time.Second

// afterEverything is the time of the empty mark with which a source ends.
var afterEverything = mtime.FromTime(time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC))

// Commit records how far the stream has got, and which windows it covers. A mark passes the
// GroupByKey only when the watermarks of all sinks have, so all that came before it is written.
func Commit(s beam.Scope, j job.Job, marks beam.PCollection, written []beam.PCollection) {
	s = s.Scope("Commit")
	waiting := beam.WindowInto(s, window.NewFixedWindows(settleEvery), beam.Flatten(s, append(written, marks)...))
	beam.ParDo0(s, &commitFn{Job: j}, beam.GroupByKey(s, waiting))
}

func packMark(s archive.Segment) []byte {
	return wire.AppendUint(wire.AppendUint(wire.AppendUint(nil, uint64(s.Number)), uint64(s.Mark)), uint64(s.Since))
}

func unpackMark(packed []byte) archive.Segment {
	number, rest := wire.CutUint(packed)
	mark, rest := wire.CutUint(rest)
	since, _ := wire.CutUint(rest)
	return archive.Segment{Number: int64(number), Mark: int64(mark), Since: int64(since)}
}

type commitFn struct {
	Job job.Job

	config  *config.Config
	passed  archive.Segment // the latest of this bundle
	ended   bool            // whether this bundle had the empty mark
	claimed int64           // the end of the windows that this instance has claimed
}

func (fn *commitFn) Setup() (err error) {
	fn.config, err = fn.Job.Metering.Config()
	return err
}

func (fn *commitFn) ProcessElement(_ int, next func(*[]byte) bool) {
	for packed := []byte(nil); next(&packed); {
		if len(packed) == 0 {
			fn.ended = true
		} else if mark := unpackMark(packed); mark.Number > fn.passed.Number {
			fn.passed = mark
		}
	}
}

func (fn *commitFn) FinishBundle(ctx context.Context) error {
	err := fn.record(ctx)
	if err == nil && fn.ended {
		err = reports.SayAllWritten(&fn.Job)
	}
	fn.ended = false
	return job.Mark(err)
}

func (fn *commitFn) record(ctx context.Context) error {
	passed := fn.passed
	live := fn.Job.Live
	days := fn.config.Calendar()
	fn.passed = (archive.Segment{})
	if passed.Number == 0 {
		return nil
	}
	catalog := &tables.Catalog{
		Progress: []tables.Progress{{RunID: fn.Job.RunID, Archive: live.ArchiveID, Segment: passed.Number, Through: tables.MicrosOf(passed.Mark)}},
	}
	// The window in which the archive began may lack its first events.
	covered := calendar.Span{From: max(days.WindowStart(passed.Since+int64(days.Window)-1), days.ClosedBefore(live.CommittedMark)), To: days.ClosedBefore(passed.Mark)}
	if covered.To > fn.claimed {
		covered.From = max(covered.From, days.Span(days.Day(fn.claimed)).From)
		run := tables.Run{RunID: fn.Job.RunID, Kind: tables.Stream, Revision: live.Revision}
		catalog.Claims = run.StreamClaims(fn.config, calendar.Union(covered))
	}
	err := sink.Append(ctx, &fn.Job, func(dir string) ([]tally.Output, error) { return rowfile.WriteCatalog(dir, catalog) })
	if err == nil {
		fn.claimed = max(fn.claimed, covered.To)
	}
	return err
}
