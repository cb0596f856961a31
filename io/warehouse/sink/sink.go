// Package sink writes a pipeline's rows into files for the warehouse.
package sink

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/gob"
	"reflect"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"golang.org/x/sync/errgroup"

	"tallyline/io/notice"
	"tallyline/io/parcel"
	"tallyline/io/reports"
	"tallyline/io/warehouse/locate"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

func init() {
	beam.RegisterCoder(reflect.TypeFor[tables.Batch](), encodeRows, decodeRows)
	beam.RegisterType(reflect.TypeFor[*writeFn]())
	beam.RegisterType(reflect.TypeFor[*listFn]())
	register.Emitter2[int, []byte]()
	register.Iter1[[]byte]()
}

// Beam finds functions by name, which instances of generic ones lack.
func encodeRows(rows tables.Batch) ([]byte, error)   { return encode(rows) }
func decodeRows(packed []byte) (tables.Batch, error) { return decode[tables.Batch](packed) }

func encode[T any](value T) ([]byte, error) {
	var packed bytes.Buffer
	err := gob.NewEncoder(&packed).Encode(value)
	return packed.Bytes(), err
}

func decode[T any](packed []byte) (value T, err error) {
	err = gob.NewDecoder(bytes.NewReader(packed)).Decode(&value)
	return value, err
}

// Write takes a PCollection<tables.Batch>. The name tells a job's sinks apart. It returns a
// PCollection<KV<int, []byte>> for List. A stream's is empty, and its watermark shows what is written.
func Write(s beam.Scope, j job.Job, name string, rows beam.PCollection) beam.PCollection {
	s = s.Scope("Write " + name)
	return beam.ParDo(s, &writeFn{Job: j}, beam.WindowInto(s, window.NewGlobalWindows(), rows))
}

// List reports the files of the bundles that the runner committed, and a bounded run publishes only those.
// A stream's rows need no such care: to the views, a repeated one is the same row.
//
// Prism keeps a core spinning while a stage without outputs runs. So this one waits for all sinks, and
// there a replay has it too, though it reports no files.
func List(s beam.Scope, j job.Job, written ...beam.PCollection) {
	if !j.Streaming() || j.Live == nil && j.Scratch != "" {
		s = s.Scope("List")
		beam.ParDo0(s, &listFn{Job: j}, beam.GroupByKey(s, beam.Flatten(s, written...)))
	}
}

type writeFn struct {
	Job job.Job

	buffer  buffer
	writers *errgroup.Group
	mutex   sync.Mutex // guards the report's outputs
	report  *tally.Report
}

func (fn *writeFn) StartBundle(ctx context.Context, _ func(int, []byte)) {
	flush := func(output tally.Output, rows pending) {
		fn.writers.Go(func() error { return fn.writeFile(ctx, output, rows) })
	}
	fn.buffer = buffer{files: map[fileKey]pending{}, flush: flush}
	fn.report = tally.NewReport("")
	fn.writers = new(errgroup.Group)
	fn.writers.SetLimit(parcel.Workers())
}

func (fn *writeFn) ProcessElement(batch tables.Batch, _ func(int, []byte)) {
	usage := tables.FinalRows
	members := tables.FinalMembers
	top := tables.FinalTop
	detail := tables.FinalDetail
	if fn.Job.Streaming() {
		usage = tables.FastRows
		members = tables.FastMembers
		top = tables.FastTop
		detail = tables.FastDetail
	}
	for i := range batch.Usage {
		fn.report.Stored += batch.Usage[i].Events
		if batch.Usage[i].Value == nil {
			fn.report.Overflows++
		}
		if batch.Usage[i].Large() {
			fn.report.LargeRows++
		}
	}
	add(&fn.buffer, usage, batch.Usage, func(row *tables.Usage) calendar.Day { return row.Day })
	add(&fn.buffer, members, batch.Members, func(row *tables.Member) calendar.Day { return row.Day })
	add(&fn.buffer, top, batch.Top, func(row *tables.Top) calendar.Day { return row.Day })
	add(&fn.buffer, detail, batch.Detail, func(row *tables.Detail) calendar.Day { return row.Day })
	add(&fn.buffer, tables.IdentityBlocks, batch.Identities, func(row *tables.Identities) calendar.Day { return row.OfDay })
	add(&fn.buffer, tables.ExpectedRows, batch.Expected, func(row *tables.Expected) calendar.Day { return row.Day })
	add(&fn.buffer, tables.RejectRows, batch.Rejects, func(*tables.Reject) calendar.Day { return 0 })
	add(&fn.buffer, tables.LateRows, batch.Late, func(*tables.Late) calendar.Day { return 0 })
	add(&fn.buffer, tables.DivergenceRows, batch.Divergence, func(*tables.Divergence) calendar.Day { return 0 })
	add(&fn.buffer, tables.FindingRows, batch.Findings, func(*tables.Finding) calendar.Day { return 0 })
}

func (fn *writeFn) writeFile(ctx context.Context, output tally.Output, rows pending) (err error) {
	defer rows.recycle()
	if fn.Job.Live != nil {
		return Append(ctx, &fn.Job, func(dir string) (_ []tally.Output, err error) {
			output.Path, err = rows.write(dir)
			return []tally.Output{output}, err
		})
	}
	output.Path, err = rows.write(fn.Job.Output)
	fn.mutex.Lock()
	defer fn.mutex.Unlock()
	fn.report.Outputs = append(fn.report.Outputs, output)
	return err
}

// Append writes files of a live stream's rows, and adds them to the warehouse in order. It waits
// for a warehouse that is away.
func Append(ctx context.Context, j *job.Job, write func(dir string) ([]tally.Output, error)) error {
	house, err := locate.Warehouse(j.Live.Warehouse)
	if err != nil {
		return err
	}
	return notice.Retry(ctx, "write to the warehouse", func() error {
		return house.Append(ctx, write)
	})
}

func (fn *writeFn) FinishBundle(ctx context.Context, emit func(int, []byte)) error {
	fn.buffer.flushAll()
	if err := fn.writers.Wait(); err != nil || len(fn.report.Outputs) == 0 {
		return job.Mark(err)
	}
	if fn.Job.Streaming() {
		return job.Mark(reportLargeRows(ctx, &fn.Job, fn.report.LargeRows))
	}
	packed, err := encode(fn.report)
	if err == nil {
		emit(0, packed)
	}
	return err
}

// reportLargeRows is all that a replay's sink has to say. Only whether there were any matters.
func reportLargeRows(ctx context.Context, j *job.Job, rows int64) error {
	if rows == 0 || j.Live != nil {
		return nil
	}
	report := tally.NewReport("large-rows-" + rand.Text())
	report.LargeRows = rows
	return reports.Save(ctx, j, report)
}

type listFn struct{ Job job.Job }

func (fn *listFn) ProcessElement(ctx context.Context, _ int, next func(*[]byte) bool) error {
	all := tally.NewReport("sinks")
	for packed := []byte(nil); next(&packed); {
		report, err := decode[tally.Report](packed)
		if err != nil {
			return err
		}
		all.Merge(&report)
	}
	return job.Mark(reports.Save(ctx, &fn.Job, all))
}
