package clear

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/parcel"
	"tallyline/schemas/document"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/transforms/clear/diskindex"
	"tallyline/transforms/clear/ledger"
)

func init() { beam.RegisterType(reflect.TypeFor[*resolveFn]()) }

// Resolve finds each document's current version, and writes the new versions that are not stale.
// It takes a PCollection<KV<int, parcel.Batch>> of versions by document, and returns one of
// documents by party: those that take part in clearing, or will from their date on.
func Resolve(s beam.Scope, j job.Job, terms ledger.PackedTerms, versions beam.PCollection) beam.PCollection {
	s = s.Scope("Resolve")
	return beam.ParDo(s, &resolveFn{step{j, terms}}, parcel.Shuffle(s, versions))
}

type resolveFn struct{ Step step }

func (fn *resolveFn) ProcessElement(shard int, batch parcel.Batch, emit func(int, parcel.Batch)) error {
	return fn.Step.withPool(fmt.Sprint("resolve-", shard), batch.Sequence, emit, func(pool *workerPool) error {
		return pool.eachGroup(batch, (*worker).resolveDocument)
	})
}

func (w *worker) resolveDocument(key string, bodies []string) {
	versions := w.unpacker.Unpack(key, bodies...)
	found := w.resolve(versions)
	hasProblem := w.listProblem(versions[0], found)
	classified := w.classifier.Classify(found, &w.report.Census)
	if classified.Party != "" {
		w.routeDocument(classified.Party, ledger.Resolved, &classified.Document)
	}
	if terms := w.pool.terms; terms.WritesIndex {
		w.layer.AddDocument(key, &classified, hasProblem, terms.Horizon)
	}
}

// resolve finds a document's current version, gives each new version its disposition, and writes those to keep.
func (w *worker) resolve(versions []*document.Version) document.Resolution {
	noteRestated(versions, w.report.Restated)
	if len(w.pool.terms.Remapped) > 0 {
		versions = w.withWithdrawals(versions)
	}
	sifted := w.classifier.Sift(versions, w.files)
	found := w.classifier.Resolve(sifted.Rest)

	counts := &w.report.Changes
	counts.Stale += int64(sifted.Repeated)
	for _, v := range sifted.Returned {
		if found.Current == nil || found.Current.Position.Known() {
			counts.Stale++
		} else {
			counts.Conflict++
			w.rejectReturned(v)
		}
	}
	for _, v := range sifted.Rest {
		switch {
		case v.Stored || v.IsWithdrawal(): // the run has not read it
		case v == found.Current:
			counts.Applied++
		case slices.Contains(found.Rivals, v):
			counts.Conflict++
		default:
			counts.Stale++
		}
	}
	for _, v := range found.Kept {
		if !v.Stored {
			w.addVersion(v)
		}
	}
	return found
}

// withWithdrawals adds the versions that take back what an earlier mapping made of the run's files.
// It reports the documents about which the user must decide.
func (w *worker) withWithdrawals(versions []*document.Version) []*document.Version {
	terms := w.pool.terms
	withdrawals, isLeftover := w.classifier.Withdrawals(versions, terms.Remapped, terms.Mapping)
	if isLeftover {
		w.report.Leftovers.merge(DocumentCount{Count: 1, First: versions[0].Name()})
	}
	isStored := func(v *document.Version) bool { return v.Stored }
	isUntraced := func(v *document.Version) bool { return w.files[v.Source].Untraced && !v.Deleted }
	if !slices.ContainsFunc(versions, isStored) && slices.ContainsFunc(versions, isUntraced) {
		w.report.Untraced.merge(DocumentCount{Count: 1, First: versions[0].Name()})
	}
	return slices.Concat(versions, withdrawals)
}

// noteRestated adds the files that repeat a version which was stored from their path.
func noteRestated(versions []*document.Version, restated map[document.Source]bool) {
	for _, stored := range versions {
		if !stored.Stored {
			continue
		}
		for _, v := range versions {
			samePath := v.Source == stored.Source || stored.Source == document.UnknownSource
			if !v.Stored && samePath && v.Content == stored.Content {
				restated[v.Source] = true
			}
		}
	}
}

// rejectReturned lists a row under its file, until a later run takes in the document.
func (w *worker) rejectReturned(v *document.Version) {
	const reason = "conflict: the row says what the document said before a later row changed it, " +
		"and does not count; if the document has changed back, read the file with --snapshot-at and the present time"
	w.addReject(tables.Reject{
		RunID:        w.runID,
		Reason:       reason,
		Source:       w.files[v.Source].Path,
		Position:     v.Name(),
		Raw:          v.String(),
		DocumentKind: new(v.Kind.String()),
		DocumentID:   new(v.ID),
	}, reason)
}

// StoredDocuments is the source under which rejects lists the problems of whole documents.
const StoredDocuments = "stored documents"

// listProblem reports whether the document of a version has a problem, and if so lists it in rejects.
func (w *worker) listProblem(v *document.Version, found document.Resolution) bool {
	problem := w.classifier.Problem(found)
	if problem == "" {
		return false
	}
	shown := found.Rivals
	if shown == nil {
		shown = []*document.Version{found.Current}
	}
	var lines []string
	for _, version := range shown {
		lines = append(lines, version.String())
	}
	w.addReject(tables.Reject{
		RunID:    w.pool.terms.OpeningRunID,
		Key:      v.Name(),
		Reason:   problem,
		Source:   StoredDocuments,
		Position: v.Name(),
		Raw:      strings.Join(lines, "\n"),
	}, problem)
	return true
}

// ListProblems does without a pipeline what Resolve would do for the stored documents that have
// problems: it writes their rejects, and saves a report.
func ListProblems(j *job.Job, terms *ledger.Terms, index *diskindex.Index) error {
	problems, err := index.Problems()
	if err != nil {
		return err
	}
	return runInLauncher(j, terms, "problems", nil, func(w *worker) error {
		for key, packed := range problems {
			versions := w.unpacker.Unpack(key, packed)
			w.listProblem(versions[0], w.resolve(versions))
		}
		return nil
	})
}
