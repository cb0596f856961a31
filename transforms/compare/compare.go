// Package compare joins fast with final numbers, and gives each difference its cause.
package compare

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/parquet-go/parquet-go"
	"github.com/zeebo/xxh3"

	"tallyline/io/parcel"
	"tallyline/io/reports"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/schemas/wire"
)

func init() {
	beam.RegisterType(reflect.TypeFor[*readFn]())
	beam.RegisterType(reflect.TypeFor[*judgeFn]())
}

// Params say what to compare.
type Params struct {
	// Files hold the result of Query.
	Files  []string
	Meters map[string]*Meter
	Limits config.Reconcile
}

// Meter says how to compare one meter.
type Meter struct {
	// Windows are those that both sides cover. Rows of others are left out.
	Windows calendar.Spans
	// Redefined are those that the sides computed under different rules, and Recounted those of them
	// for which the final side's files have been metered under the stream's.
	Redefined, Recounted calendar.Spans
	// Additive says that values add up over a day.
	Additive bool
}

// takes says whether a row is to be compared. A recount's rows stand in for those that its backfill expected.
func (m *Meter) takes(row exported) bool {
	switch window := tables.Micros(row[windowColumn].Int64()).Nanos(); row[sideColumn].Int32() {
	case recountSide, recountExpectedSide:
		return m.Recounted.Contains(window)
	case expectedSide:
		return m.Windows.Contains(window) && !m.Recounted.Contains(window)
	default:
		return m.Windows.Contains(window)
	}
}

// Files returns a PCollection<tables.Batch> with a row for each difference.
func Files(s beam.Scope, j job.Job, p Params) beam.PCollection {
	s = s.Scope("Compare")
	sides := beam.ParDo(s, &readFn{Job: j, Meters: p.Meters}, beam.Create(s, p.Files))
	return beam.ParDo(s, &judgeFn{Job: j, Meters: p.Meters, Limits: p.Limits}, parcel.Gather(s, j.Shards, sides))
}

const accountBuckets = 256

type readFn struct {
	Job    job.Job
	Meters map[string]*Meter
}

func (fn *readFn) ProcessElement(files []string, emit func(int, parcel.Batch)) error {
	store := parcel.NewStore(fn.Job.Scratch)
	err := parcel.Relay(func(relay func(func())) error {
		return parcel.Share(files, func(_ int, path string) error {
			return fn.read(path, store, func(shard int, p parcel.Parcel) {
				relay(func() { emit(shard, parcel.Batch{Parcels: []parcel.Parcel{p}}) })
			})
		})
	})
	return job.Mark(errors.Join(err, store.Close()))
}

func (fn *readFn) read(path string, store *parcel.Store, send func(int, parcel.Parcel)) error {
	router := parcel.NewRouter(fn.Job.Shards, accountBuckets)
	var key, packed []byte
	err := rowfile.EachValues(path, exportedColumns, func(values []parquet.Value) error {
		row := exported(values)
		if meter := fn.Meters[string(row[meterColumn].ByteArray())]; meter != nil && meter.takes(row) {
			key = row.appendAccount(key[:0])
			hash := xxh3.Hash(key)
			key = row.appendSeries(key)
			packed = row.appendSide(wire.AppendBytes(packed[:0], key))
			router.Add(hash, packed)
		}
		if router.Full() {
			return router.Flush(store, send)
		}
		return nil
	})
	return errors.Join(err, router.Flush(store, send))
}

type judgeFn struct {
	Job    job.Job
	Meters map[string]*Meter
	Limits config.Reconcile
}

func (fn *judgeFn) ProcessElement(ctx context.Context, shard int, batch parcel.Batch, emit func(tables.Batch)) error {
	store := parcel.NewStore(fn.Job.Scratch)
	report := tally.NewReport(fmt.Sprint("compare-", shard))
	err := parcel.Relay(func(relay func(func())) error {
		judges := make([]judge, parcel.Workers())
		for i := range judges {
			judges[i] = judge{runID: fn.Job.RunID, meters: fn.Meters, limits: fn.Limits}
			judges[i].rows.Send = func(rows tables.Batch) { relay(func() { emit(rows) }) }
		}
		err := parcel.Share(parcel.Stretches(batch.Parcels), func(i int, stretch parcel.Stretch) (err error) {
			j := &judges[i]
			if j.block, err = store.Read(j.block[:0], batch.Parcels, stretch.First, stretch.End); err == nil {
				j.judge(j.block)
			}
			return err
		})
		for i := range judges {
			judges[i].rows.Flush()
			report.Comparison.Add(&judges[i].found)
		}
		return err
	})
	if err = errors.Join(err, store.Close()); err == nil {
		err = reports.Save(ctx, &fn.Job, report)
	}
	return job.Mark(err)
}
