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

// commitEvery is the length of the windows in which marks wait for the sinks.
const commitEvery = 5 * time.Second

// afterEverything is the time of the empty mark with which a source ends.
var afterEverything = mtime.FromTime(time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC))

// Commit records how far the stream has got, and which windows it covers. It takes the marks of
// Subscription and the outputs of the sinks, each a PCollection<KV<int, []byte>>. A mark passes the
// GroupByKey only when the watermarks of all sinks have, so all that came before it is written.
func Commit(s beam.Scope, j job.Job, marks beam.PCollection, written []beam.PCollection) {
	s = s.Scope("Commit")
	all := beam.Flatten(s, append(written, marks)...)
	waiting := beam.WindowInto(s, window.NewFixedWindows(commitEvery), all)
	beam.ParDo0(s, &commitFn{Job: j}, beam.GroupByKey(s, waiting))
}

func packMark(s archive.Segment) []byte {
	packed := wire.AppendUint(nil, uint64(s.Number))
	packed = wire.AppendUint(packed, uint64(s.Mark))
	return wire.AppendUint(packed, uint64(s.Since))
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
	var packed []byte
	for next(&packed) {
		if len(packed) == 0 {
			fn.ended = true
		} else if mark := unpackMark(packed); mark.Number > fn.passed.Number {
			fn.passed = mark
		}
	}
}

func (fn *commitFn) FinishBundle(ctx context.Context) error {
	passed, ended := fn.passed, fn.ended
	fn.passed, fn.ended = archive.Segment{}, false
	if passed.Number > 0 {
		if err := fn.record(ctx, passed); err != nil {
			return job.Mark(err)
		}
	}
	if ended {
		return job.Mark(reports.SayAllWritten(&fn.Job))
	}
	return nil
}

// record writes the progress up to a segment, and claims the windows that its mark has closed.
func (fn *commitFn) record(ctx context.Context, passed archive.Segment) error {
	live := fn.Job.Live
	days := fn.config.Calendar()
	catalog := &tables.Catalog{Progress: []tables.Progress{{
		RunID:   fn.Job.RunID,
		Archive: live.ArchiveID,
		Segment: passed.Number,
		Through: tables.MicrosOf(passed.Mark),
	}}}
	closed := days.ClosedBefore(passed.Mark)
	if closed > fn.claimed {
		// The window in which the archive began may lack its first events.
		firstWhole := days.WindowStart(passed.Since + int64(days.Window) - 1)
		lastClaimedDay := days.Span(days.Day(fn.claimed))
		from := max(firstWhole, days.ClosedBefore(live.CommittedMark), lastClaimedDay.From)
		run := tables.Run{RunID: fn.Job.RunID, Kind: tables.Stream, Revision: live.Revision}
		catalog.Claims = run.StreamClaims(fn.config, calendar.Union(calendar.Span{From: from, To: closed}))
	}
	write := func(dir string) ([]tally.Output, error) { return rowfile.WriteCatalog(dir, catalog) }
	if err := sink.Append(ctx, &fn.Job, write); err != nil {
		return err
	}
	fn.claimed = max(fn.claimed, closed)
	return nil
}
