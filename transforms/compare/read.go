package compare

import (
	"errors"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/parquet-go/parquet-go"
	"github.com/zeebo/xxh3"

	"tallyline/io/parcel"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
)

func init() { beam.RegisterType(reflect.TypeFor[*readFn]()) }

// Read takes the files that hold the result of p.Query. It returns the rows that are to be compared,
// as a PCollection<KV<int, parcel.Batch>> with one batch for each shard of accounts.
func Read(s beam.Scope, j job.Job, p Params, files []string) beam.PCollection {
	s = s.Scope("Read sides")
	rows := beam.ParDo(s, &readFn{Job: j, Meters: p.Meters}, beam.Create(s, files))
	return parcel.Gather(s, j.Shards, rows)
}

const accountBuckets = 256

type readFn struct {
	Job    job.Job
	Meters map[string]*Meter
}

func (fn *readFn) ProcessElement(files []string, emit func(int, parcel.Batch)) error {
	store := parcel.NewStore(fn.Job.Scratch)
	err := parcel.Relay(func(relay func(func())) error {
		send := func(shard int, p parcel.Parcel) {
			relay(func() { emit(shard, parcel.Batch{Parcels: []parcel.Parcel{p}}) })
		}
		return parcel.Share(files, func(_ int, path string) error { return fn.read(path, store, send) })
	})
	return job.Mark(errors.Join(err, store.Close()))
}

func (fn *readFn) read(path string, store *parcel.Store, send func(int, parcel.Parcel)) error {
	router := parcel.NewRouter(fn.Job.Shards, accountBuckets)
	var key, packed []byte
	err := rowfile.EachValues(path, exportedColumns, func(values []parquet.Value) error {
		row := exported(values)
		meter := fn.Meters[string(row[meterColumn].ByteArray())]
		if meter == nil || !meter.takes(row) {
			return nil
		}
		key = row.appendAccount(key[:0])
		hash := xxh3.Hash(key)
		key = row.appendSeries(key)
		packed = row.appendSide(wire.AppendBytes(packed[:0], key))
		router.Add(hash, packed)
		if router.Full() {
			return router.Flush(store, send)
		}
		return nil
	})
	return errors.Join(err, router.Flush(store, send))
}

// takes says whether a row is to be compared. A recount's expected rows replace its backfill's.
func (m *Meter) takes(row exported) bool {
	window := tables.Micros(row[windowColumn].Int64()).Nanos()
	switch row[sideColumn].Int32() {
	case recountSide, recountExpectedSide:
		return m.Recounted.Contains(window)
	case expectedSide:
		return m.Windows.Contains(window) && !m.Recounted.Contains(window)
	default:
		return m.Windows.Contains(window)
	}
}
