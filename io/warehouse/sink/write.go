// Package sink writes a pipeline's rows into files for the warehouse.
package sink

import (
	"context"
	"crypto/rand"
	"reflect"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"golang.org/x/sync/errgroup"

	"tallyline/io/parcel"
	"tallyline/io/reports"
	"tallyline/schemas/calendar"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
)

func init() {
	beam.RegisterType(reflect.TypeFor[*writeFn]())
	register.Emitter2[int, []byte]()
}

// Write stores a PCollection<tables.Batch> in files. The name tells a job's sinks apart. It returns a
// PCollection<KV<int, []byte>> with an encoded report of each bundle's files, for List. In a stream
// that is empty, and its watermark shows what has been written.
func Write(s beam.Scope, j job.Job, name string, rows beam.PCollection) beam.PCollection {
	s = s.Scope("Write " + name)
	return beam.ParDo(s, &writeFn{Job: j}, beam.WindowInto(s, window.NewGlobalWindows(), rows))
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
	for i := range batch.Usage {
		row := &batch.Usage[i]
		fn.report.Stored += row.Events
		if row.Value == nil {
			fn.report.Overflows++
		}
		if row.Large() {
			fn.report.LargeRows++
		}
	}
	usage, members, top, detail := tables.FinalRows, tables.FinalMembers, tables.FinalTop, tables.FinalDetail
	if fn.Job.Streaming() {
		usage, members, top, detail = tables.FastRows, tables.FastMembers, tables.FastTop, tables.FastDetail
	}
	b := &fn.buffer
	add(b, usage, batch.Usage, func(row *tables.Usage) calendar.Day { return row.Day })
	add(b, members, batch.Members, func(row *tables.Member) calendar.Day { return row.Day })
	add(b, top, batch.Top, func(row *tables.Top) calendar.Day { return row.Day })
	add(b, detail, batch.Detail, func(row *tables.Detail) calendar.Day { return row.Day })
	add(b, tables.IdentityBlocks, batch.Identities, func(row *tables.Identities) calendar.Day { return row.OfDay })
	add(b, tables.ExpectedRows, batch.Expected, func(row *tables.Expected) calendar.Day { return row.Day })
	add(b, tables.RejectRows, batch.Rejects, noDay)
	add(b, tables.LateRows, batch.Late, noDay)
	add(b, tables.DivergenceRows, batch.Divergence, noDay)
	add(b, tables.FindingRows, batch.Findings, noDay)
}

// noDay is for the tables whose files are published whatever days their rows have.
func noDay[R any](*R) calendar.Day { return 0 }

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

func (fn *writeFn) FinishBundle(ctx context.Context, emit func(int, []byte)) error {
	fn.buffer.flushAll()
	if err := fn.writers.Wait(); err != nil || len(fn.report.Outputs) == 0 {
		return job.Mark(err)
	}
	if fn.Job.Streaming() {
		return job.Mark(reportLargeRows(ctx, &fn.Job, fn.report.LargeRows))
	}
	packed, err := encode(fn.report)
	if err != nil {
		return err
	}
	emit(0, packed)
	return nil
}

// reportLargeRows tells a replay that sums may overflow. Only whether there were any such rows matters,
// so a repeated report does no harm.
func reportLargeRows(ctx context.Context, j *job.Job, rows int64) error {
	if rows == 0 || j.Live != nil {
		return nil
	}
	report := tally.NewReport("large-rows-" + rand.Text())
	report.LargeRows = rows
	return reports.Save(ctx, j, report)
}
