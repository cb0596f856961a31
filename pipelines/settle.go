package pipelines

import (
	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/schemas/job"
	"tallyline/transforms/clear"
)

// ledgerSource returns the versions of some documents, new and stored, and what else is stored of their parties.
type ledgerSource func(s beam.Scope) (versions, parties beam.PCollection)

// Settlement is the one definition of clearing. A bounded source gives it the whole ledger at once, and an
// unbounded one, tick by tick, the part that live changes touch.
func Settlement(j job.Job, terms clear.PackedTerms, read ledgerSource) *beam.Pipeline {
	pipeline, s := beam.NewPipelineWithRoot()

	versions, parties := read(s)
	documents := clear.Resolve(s, j, terms, versions)
	cleared := clear.Clear(s, j, terms, documents, parties)
	clear.Finish(s, j, cleared)
	return pipeline
}
