package clear

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/io/warehouse"
	"tallyline/io/warehouse/rowfile"
	"tallyline/schemas/document"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear/clearing"
	"tallyline/transforms/decode"
)

func init() {
	beam.RegisterType(reflect.TypeFor[*loadFn]())
	beam.RegisterType(reflect.TypeFor[*recallFn]())
}

// Queries bring rows back from the warehouse, each in the shape of the table under whose name it stands.
type Queries map[string]string

// What a run needs from the warehouse.
var (
	Versions  = Queries{tables.DocumentRows.Name: "SELECT * FROM document_versions"}
	Standings = Queries{
		tables.EntryRows.Name:   "SELECT * FROM allocations",
		tables.BillRows.Name:    "SELECT party, currency, bill_id, date, amount, open_amount, held FROM bill_status",
		tables.AccountRows.Name: "SELECT party, currency, open_amount, unused_credit, oldest_open_date, blocked FROM arrears",
	}
)

// Export writes the results under a new folder within parent.
func (q Queries) Export(ctx context.Context, from warehouse.Reader, parent string) (exported []files.File, err error) {
	dir, err := os.MkdirTemp(parent, "stored-")
	if err != nil {
		return nil, err
	}
	for table, query := range q {
		if err := from.Export(ctx, query, filepath.Join(dir, table)); err != nil {
			return nil, fmt.Errorf("reading %s: %w", table, err)
		}
	}
	outputs, err := rowfile.List(dir)
	for _, output := range outputs {
		exported = append(exported, files.File{Path: output.Path, Size: 1})
	}
	return exported, err
}

// Load reads exported files. It returns a PCollection<KV<int, parcel.Batch>> of versions by document,
// or of the parts of standings by party.
func Load(s beam.Scope, j job.Job, terms PackedTerms, name string, exported []files.File) beam.PCollection {
	s = s.Scope("Load " + name)
	return beam.ParDo(s, &loadFn{Job: j, Terms: terms, Name: name}, decode.Tasks(s, j, exported))
}

type loadFn struct {
	Job   job.Job
	Terms PackedTerms
	Name  string
}

func (fn *loadFn) ProcessElement(task decode.Task, emit func(int, parcel.Batch)) error {
	return withCrew(&fn.Job, fn.Terms, fmt.Sprint("load-", fn.Name, task.First), 0, emit, func(c *crew) error {
		return parcel.Share(task.Paths, func(worker int, path string) error { return cmp.Or(c.hands[worker].load(path), c.hands[worker].err) })
	})
}

// Recall is Load for all that an index has saved. It returns versions by document, and documents by party.
func Recall(s beam.Scope, j job.Job, terms PackedTerms, x *Index) (versions, parties beam.PCollection) {
	s = s.Scope("Recall")
	recall := func(first int) beam.PCollection {
		return beam.ParDo(s, &recallFn{Job: j, Terms: terms, Dir: x.dir, Through: x.Through, First: first}, parcel.Spread(s, parcel.Numbers(j.Shards)))
	}
	return recall(versionSlots), recall(partySlots)
}

type recallFn struct {
	Job     job.Job
	Terms   PackedTerms
	Dir     string
	Through Point
	First   int // of the slots
}

func (fn *recallFn) ProcessElement(share int, emit func(int, parcel.Batch)) error {
	return withCrew(&fn.Job, fn.Terms, fmt.Sprint("recall-", fn.First, "-", share), 0, emit, func(c *crew) error {
		x := OpenIndex(fn.Dir, c.terms)
		if x == nil {
			return fmt.Errorf("the ledger's index in %s has gone, and the next settle builds another", fn.Dir)
		}
		defer x.Close()
		if x.Through != fn.Through { // a writer that has lost its lock may still save its own
			return x.discard(errors.New("another has taken its place"))
		}
		mine := slices.DeleteFunc(parcel.Numbers(1<<hashBits), func(n int) bool { return n%fn.Job.Shards != share })
		return parcel.Share(mine, func(worker, n int) (err error) {
			h := c.hands[worker]
			h.data, err = x.read(h.data[:0], fn.First+n)
			eachItem(h.data, h.route)
			return cmp.Or(err, h.err)
		})
	})
}

func eachRow[R any](path string, visit func(*R)) error {
	return rowfile.Each(path, func(rows []R) error {
		for i := range rows {
			visit(&rows[i])
		}
		return nil
	})
}

func (h *hand) load(path string) error {
	switch filepath.Base(filepath.Dir(path)) {
	case tables.EntryRows.Name:
		return eachRow(path, func(e *tables.Entry) {
			kind, _ := document.KindOf(e.CreditKind)
			h.routeStanding(e.Party, &clearing.Standing{Allocations: []clearing.Allocation{{
				Currency: e.Currency, BillID: e.BillID, CreditID: e.CreditID, CreditKind: kind,
				Amount: optionalOf(e.Amount).Decimal, TaxDifference: optionalOf(e.TaxDifference).Decimal,
			}}})
		})
	case tables.BillRows.Name:
		return eachRow(path, func(b *tables.BillState) {
			h.routeStanding(b.Party, &clearing.Standing{Bills: []clearing.Bill{{
				Currency: b.Currency, ID: b.BillID, Amount: optionalOf(b.Amount).Decimal, Open: optionalOf(b.Open).Decimal, Date: b.Date, Held: b.Held,
			}}})
		})
	case tables.AccountRows.Name:
		return eachRow(path, func(a *tables.AccountState) {
			account := clearing.Account{Currency: a.Currency, Open: optionalOf(a.Open), Credit: optionalOf(a.Credit), Blocked: a.Blocked}
			if a.OldestOpen != nil {
				account.OldestOpen = *a.OldestOpen
			}
			h.routeStanding(a.Party, &clearing.Standing{Accounts: []clearing.Account{account}})
		})
	}
	return eachRow(path, func(row *tables.Document) { h.routeVersion(new(versionOf(row))) })
}
