package clear

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"
	"github.com/google/go-cmp/cmp"

	"tallyline/internal/testkit/beamtest"
	"tallyline/io/files"
	"tallyline/io/parcel"
	"tallyline/io/reports"
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/document"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear/diskindex"
	"tallyline/transforms/clear/ledger"
)

func TestMain(m *testing.M) { beamtest.Main(m) }

func init() {
	register.Function3x0(describeVersions)
	register.Function3x0(describeParties)
	register.Emitter1[string]()
}

var (
	january = calendar.DayOf(time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC))
	march   = calendar.DayOf(time.Date(2026, 3, 31, 0, 0, 0, 0, time.UTC))
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func newJob(t *testing.T) job.Job {
	return job.Job{RunID: "settle-1", Shards: 1, Scratch: t.TempDir(), Reports: t.TempDir(), Output: t.TempDir()}
}

func newTerms() *ledger.Terms {
	return &ledger.Terms{Settlement: config.Settlement{}.WithDefaults(), AsOf: march, Cleared: march, Horizon: march}
}

func reportOf(t *testing.T, j job.Job) *Report {
	t.Helper()
	report := NewReport()
	check(t, report.Collect(&j))
	return report
}

// version returns a new version of a document of acme, dated in January.
func version(kind document.Kind, id string, amount, number int64) document.Version {
	return document.Version{
		Kind:     kind,
		ID:       id,
		Content:  document.Content{PartyID: "acme", Date: january, Amount: decimal.FromInt(amount), Currency: "EUR"},
		Position: document.Position{Version: document.Some(decimal.FromInt(number))},
	}
}

func stored(v document.Version) document.Version {
	v.Stored = true
	return v
}

// createVersions returns a PCollection<KV<int, parcel.Batch>> of versions by document.
func createVersions(t *testing.T, s beam.Scope, versions ...document.Version) beam.PCollection {
	j := newJob(t)
	var batches []parcel.Batch
	collect := func(_ int, batch parcel.Batch) { batches = append(batches, batch) }
	check(t, runInLauncher(&j, newTerms(), "test", collect, func(w *worker) error {
		for i := range versions {
			w.routeVersion(&versions[i])
		}
		return nil
	}))
	return beamtest.Create(s, batches...)
}

func eachKey(batch parcel.Batch, visit func(key string, bodies []string)) {
	store := parcel.NewStore("")
	defer store.Close()
	data, err := store.Read(nil, batch.Parcels, 0, bucketsPerShard)
	if err != nil {
		panic(err)
	}
	new(grouper).each(data, visit)
}

func describeVersions(_ int, batch parcel.Batch, emit func(string)) {
	eachKey(batch, func(key string, bodies []string) {
		for _, v := range new(document.Unpacker).Unpack(key, bodies...) {
			emit(v.Name() + ": " + v.String())
		}
	})
}

// describeParties emits each Resolved document, and each bill of the standing that is stored.
func describeParties(_ int, batch parcel.Batch, emit func(string)) {
	eachKey(batch, func(name string, items []string) {
		party := ledger.NewParty(newTerms())
		party.Clear(items)
		for _, d := range party.Documents {
			emit(fmt.Sprint(name, " has ", d.Kind, " ", d.ID, " of ", d.Amount))
		}
		for _, bill := range party.Before.Bills {
			emit(fmt.Sprint(name, " owed ", bill.Open, " on ", bill.ID))
		}
	})
}

// written returns the files of some tables that a job has written.
func written(report *Report, names ...string) (found []files.File) {
	for _, output := range report.Found.Outputs {
		if slices.Contains(names, output.Table) {
			found = append(found, files.File{Path: output.Path, Size: 1})
		}
	}
	return found
}

func entriesOf(t *testing.T, report *Report) (entries []string) {
	for _, file := range written(report, tables.EntryRows.Name) {
		check(t, ledger.EachRow(file.Path, func(e *tables.Entry) {
			entries = append(entries, fmt.Sprintf("%s %s to %s: %s",
				e.Action, e.CreditID, e.BillID, decimal.FromBytes(e.Amount[:])))
		}))
	}
	slices.Sort(entries)
	return entries
}

func TestReadFilesAccountsForEachRow(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ledger.csv")
	check(t, os.WriteFile(path, []byte(`kind,id,party_id,date,amount,currency,version
bill,B-1,acme,2026-01-31,100,eur,1
payment,P-1,acme,2026-02-01,30,EUR,2
bill,B-2,acme,2026-01-31,ten,EUR,1
`), 0o666))
	j, terms := newJob(t), newTerms()
	terms.Files = []document.File{{Path: path}}

	p, s := beam.NewPipelineWithRoot()
	versions := ReadFiles(s, j, terms.Pack(), []files.File{{Path: path, Size: 1}})
	passert.Equals(s, beam.ParDo(s, describeVersions, versions),
		"bill B-1: 100 EUR of 2026-01-31 for acme at version 1",
		"payment P-1: 30 EUR of 2026-02-01 for acme at version 2")
	ptest.RunAndValidate(t, p)

	// Of three rows, "ten" is no amount. Resolve gives the other two their dispositions.
	equal(t, "changes", Changes{Read: 3, Rejected: 1}, reportOf(t, j).Changes)
}

func TestResolveSendsEachCurrentDocumentToItsParty(t *testing.T) {
	failed := version(document.Payment, "P-2", 5, 1)
	failed.Status = "failed"
	j := newJob(t)

	p, s := beam.NewPipelineWithRoot()
	documents := Resolve(s, j, newTerms().Pack(), createVersions(t, s,
		stored(version(document.Bill, "B-1", 100, 2)),
		version(document.Bill, "B-1", 90, 1),    // below the stored version: stale
		version(document.Payment, "P-1", 30, 1), // the smaller of two at one version: a conflict
		version(document.Payment, "P-1", 40, 1), // applied
		failed,                                  // applied, but no credit
	))
	passert.Equals(s, beam.ParDo(s, describeParties, documents),
		"acme has bill B-1 of 100", "acme has payment P-1 of 40")
	ptest.RunAndValidate(t, p)

	report := reportOf(t, j)
	equal(t, "changes", Changes{Applied: 2, Stale: 1, Conflict: 1}, report.Changes)
	equal(t, "census", ledger.Census{Bills: 1, Credits: 1, Ineligible: ledger.NamedCounts{"failed": 1}}, report.Census)
}

// settleJanuary clears bills of 100 and 50 with a payment of 120. That pays B-1, and leaves
// 100 + 50 - 120 = 30 open on B-2.
func settleJanuary(t *testing.T, terms *ledger.Terms) *Report {
	j := newJob(t)
	p, s := beam.NewPipelineWithRoot()
	documents := Resolve(s, j, terms.Pack(), createVersions(t, s,
		version(document.Bill, "B-1", 100, 1),
		version(document.Bill, "B-2", 50, 1),
		version(document.Payment, "P-1", 120, 1),
	))
	cleared := Parties(s, j, terms.Pack(), documents, createVersions(t, s))
	passert.Equals(s, beam.DropValue(s, cleared), 0) // the job's one shard is done
	ptest.RunAndValidate(t, p)
	return reportOf(t, j)
}

func TestPartiesClearsTheOldestBillFirst(t *testing.T) {
	terms := newTerms()
	terms.AsOf++ // on 1 April, January is more than two months back

	report := settleJanuary(t, terms)

	equal(t, "entries", []string{"apply P-1 to B-1: 100", "apply P-1 to B-2: 20"}, entriesOf(t, report))
	equal(t, "effect", Effect{Applications: 2, PartiesChanged: 1, NewlyBlocked: 1}, report.Effect)
}

func TestBothReadersOfTheStoredLedgerLeadToTheSameEntries(t *testing.T) {
	terms := newTerms()
	terms.WritesIndex = true
	first := settleJanuary(t, terms)
	index, err := diskindex.Build(t.TempDir(), terms, "settle-1", first.Layers)
	check(t, err)
	defer index.Close()
	packed := newTerms().Pack()

	for name, read := range map[string]func(beam.Scope, job.Job) (versions, parties beam.PCollection){
		"ReadIndex": func(s beam.Scope, j job.Job) (versions, parties beam.PCollection) {
			return ReadIndex(s, j, packed, index)
		},
		"ReadExports": func(s beam.Scope, j job.Job) (versions, parties beam.PCollection) {
			standings := written(first, tables.EntryRows.Name, tables.BillRows.Name, tables.AccountRows.Name)
			return ReadExports(s, j, packed, written(first, tables.DocumentRows.Name), standings)
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t)
			p, s := beam.NewPipelineWithRoot()
			versions, parties := read(s, j)
			passert.Equals(s, beam.ParDo(s, describeVersions, versions),
				"bill B-1: 100 EUR of 2026-01-31 for acme at version 1",
				"bill B-2: 50 EUR of 2026-01-31 for acme at version 1",
				"payment P-1: 120 EUR of 2026-01-31 for acme at version 1")
			passert.Equals(s, beam.ParDo(s, describeParties, parties), "acme owed 0 on B-1", "acme owed 30 on B-2")
			versions = beam.Flatten(s, versions, createVersions(t, s, version(document.Payment, "P-1", 110, 2)))
			Parties(s, j, packed, Resolve(s, j, packed, versions), parties)
			ptest.RunAndValidate(t, p)

			// B-1 still gets 100, so it has no entry. B-2 now gets 110 - 100.
			want := []string{"apply P-1 to B-2: 10", "reverse P-1 to B-2: 20"}
			equal(t, "entries", want, entriesOf(t, reportOf(t, j)))
		})
	}
}

func TestFinishAnswersEachOfTheTicks(t *testing.T) {
	j := newJob(t)
	j.Live = &job.Live{InProcess: true}
	p, s := beam.NewPipelineWithRoot()
	versions, _ := Ticks(s, j)
	Finish(s, j, versions)

	// A tick returns only once Finish has seen its own window, with its segment.
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	fed := make(chan error, 3)
	go func() {
		for i, segment := range []int64{7, 9} {
			input := newTickInput()
			input.Segment = segment
			fed <- input.run(ctx, &j, int64(i+1))
		}
		fed <- reports.AskToStop(&j)
	}()
	ptest.RunAndValidate(t, p)
	for range cap(fed) {
		check(t, <-fed)
	}
}
