package pipelines

import (
	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"tallyline/io/files"
	"tallyline/schemas/job"
	"tallyline/transforms/clear"
	"tallyline/transforms/clear/diskindex"
	"tallyline/transforms/clear/ledger"
)

// StoredLedger is what earlier runs have left in the warehouse, as files that workers can read:
// an index, or else exports.
type StoredLedger struct {
	Index               *diskindex.Index
	Versions, Standings []files.File
}

// SettleFiles adds the documents of some files to the stored ones, and clears every party.
func SettleFiles(j job.Job, terms ledger.PackedTerms, inputs []files.File, stored StoredLedger) *beam.Pipeline {
	pipeline, s := beam.NewPipelineWithRoot()
	var versions, parties beam.PCollection
	if stored.Index != nil {
		versions, parties = clear.ReadIndex(s, j, terms, stored.Index)
	} else {
		versions, parties = clear.ReadExports(s, j, terms, stored.Versions, stored.Standings)
	}
	versions = beam.Flatten(s, clear.ReadFiles(s, j, terms, inputs), versions)
	settle(s, j, terms, versions, parties)
	return pipeline
}

// SettleChanges clears, tick by tick, the parties that a clear.Feeder sends.
func SettleChanges(j job.Job, terms ledger.PackedTerms) *beam.Pipeline {
	pipeline, s := beam.NewPipelineWithRoot()
	versions, parties := clear.Ticks(s, j)
	settle(s, j, terms, versions, parties)
	return pipeline
}

// settle is the one definition of clearing. It takes the versions of some documents, new and
// stored, and what else is stored of their parties.
func settle(s beam.Scope, j job.Job, terms ledger.PackedTerms, versions, parties beam.PCollection) {
	documents := clear.Resolve(s, j, terms, versions)
	cleared := clear.Parties(s, j, terms, documents, parties)
	clear.Finish(s, j, cleared)
}
