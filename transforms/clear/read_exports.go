package clear

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear/ledger"
	"tallyline/transforms/decode"
)

func init() { beam.RegisterType(reflect.TypeFor[*readExportsFn]()) }

// ReadExports reads what ledger.Versions and ledger.Standings have exported. It returns two
// PCollection<KV<int, parcel.Batch>>: versions by document, and the parts of standings by party.
func ReadExports(
	s beam.Scope, j job.Job, terms ledger.PackedTerms, ofVersions, ofStandings []files.File,
) (versions, parties beam.PCollection) {
	s = s.Scope("ReadExports")
	read := func(name string, exported []files.File) beam.PCollection {
		s := s.Scope(name)
		return beam.ParDo(s, &readExportsFn{Step: step{j, terms}, Name: name}, decode.Tasks(s, j, exported))
	}
	return read("versions", ofVersions), read("standings", ofStandings)
}

type readExportsFn struct {
	Step step
	Name string
}

func (fn *readExportsFn) ProcessElement(task decode.Task, emit func(int, parcel.Batch)) error {
	return fn.Step.withPool(fmt.Sprint("exports-", fn.Name, task.First), 0, emit, func(pool *workerPool) error {
		return parcel.Share(task.Paths, func(n int, path string) error {
			w := pool.workers[n]
			return cmp.Or(w.readExport(path), w.err)
		})
	})
}

func (w *worker) readExport(path string) error {
	switch table := filepath.Base(filepath.Dir(path)); table {
	case tables.EntryRows.Name:
		return ledger.EachRow(path, func(row *tables.Entry) {
			w.routeBody(row.Party, ledger.AppendAllocation(w.body[:0], row))
		})
	case tables.BillRows.Name:
		return ledger.EachRow(path, func(row *tables.BillState) {
			w.routeBody(row.Party, ledger.AppendBill(w.body[:0], row))
		})
	case tables.AccountRows.Name:
		return ledger.EachRow(path, func(row *tables.AccountState) {
			w.routeBody(row.Party, ledger.AppendAccount(w.body[:0], row))
		})
	}
	return ledger.EachRow(path, func(row *tables.Document) { w.routeVersion(new(ledger.VersionOf(row))) })
}
