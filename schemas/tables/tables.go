// Package tables declares the warehouse: its append-only tables, and the views that users read.
// A table's row type is its one declaration; each warehouse and the reference page derive from it.
package tables

// FormatVersion is stored in every warehouse. It rises when an older program could misread one.
const FormatVersion = 2

// Table is one table of rows of type R.
type Table[R any] struct {
	Name string
	Doc  string
	// Key and Newest are SQL. Of a stream's rows with one key, only the first in that order matters.
	Key, Newest string
}

const (
	seriesKey = "meter, day, window_start, tenant_id, dimensions, unit, lineage"
	lastRun   = "run_id DESC"
)

// The tables. Rows are never changed; a later row supersedes an earlier one.
var (
	FinalRows = Table[Usage]{
		Name: "final_rows",
		Doc:  "Every series and window that a backfill or a recount computed.",
	}
	FastRows = Table[Usage]{
		Name: "fast_rows",
		Doc: "The revisions of each series and window that streams wrote. " +
			"The one with the most events is current.",
		Key:    seriesKey,
		Newest: "events DESC, " + lastRun,
	}
	FinalMembers = Table[Member]{
		Name: "final_members",
		Doc:  "The distinct values behind final rows that count them.",
	}
	FastMembers = Table[Member]{
		Name:   "fast_members",
		Doc:    "The distinct values behind fast rows that count them.",
		Key:    seriesKey + ", member",
		Newest: lastRun,
	}
	RejectRows = Table[Reject]{
		Name:   "reject_rows",
		Doc:    "What each run could not read.",
		Key:    "meter, window_start, key, position",
		Newest: lastRun,
	}
	LateRows = Table[Late]{
		Name:   "late_rows",
		Doc:    "The events that a stream left out of its windows.",
		Key:    "day, fingerprint, arrived_at",
		Newest: lastRun,
	}
	DivergenceRows = Table[Divergence]{
		Name: "divergence_rows",
		Doc:  "The differences that each reconcile found.",
	}
	FindingRows = Table[Finding]{
		Name: "finding_rows",
		Doc:  "The alarms that each reconcile raised.",
	}
	ExpectedRows = Table[Expected]{
		Name: "expected_rows",
		Doc:  "The fast numbers that each backfill or recount expects, where they are not its final ones.",
	}
	AlertLog = Table[Alert]{
		Name: "alert_log",
		Doc:  "The findings that have been sent.",
	}
	DraftClaims = Table[Claim]{
		Name: "draft_claims",
		Doc:  "The claims that each draft would make.",
	}
	Closings = Table[Closing]{
		Name: "closings",
		Doc:  "The periods that each close closed or adjusted.",
	}
	StatementRows = Table[Line]{
		Name: "statement_rows",
		Doc:  "The lines that each close wrote.",
	}
	Sources = Table[Source]{
		Name: "sources",
		Doc:  "The files that each run read.",
	}
	DaySources = Table[DaySource]{
		Name: "day_sources",
		Doc:  "The files on which each day of a backfill depends.",
	}
	IdentityBlocks = Table[Identities]{
		Name: "identity_blocks",
		Doc:  "The identities in the plain files behind each day of a backfill.",
	}
	Claims = Table[Claim]{
		Name: "claims",
		Doc: "Which run answers for which windows. " +
			"The newest revision of a kind, meter and day is current; those of streams add up.",
		Key:    "run_id, meter, day, covered_from",
		Newest: "revision DESC, covered_to DESC",
	}
	ProgressLog = Table[Progress]{
		Name:   "progress",
		Doc:    "How far each stream from Pub/Sub has got, which is where the next one goes on.",
		Key:    "run_id, folder",
		Newest: "segment DESC",
	}
	RunLog = Table[Run]{
		Name: "run_log",
		Doc:  "The states that each run went through.",
	}
)

// All describes every table.
func All() []Description {
	return append([]Description{
		FinalRows.Describe(),
		FastRows.Describe(),
		FinalMembers.Describe(),
		FastMembers.Describe(),
		RejectRows.Describe(),
		LateRows.Describe(),
		DivergenceRows.Describe(),
		Sources.Describe(),
		DaySources.Describe(),
		Claims.Describe(),
		FindingRows.Describe(),
		ExpectedRows.Describe(),
		AlertLog.Describe(),
		DraftClaims.Describe(),
		Closings.Describe(),
		StatementRows.Describe(),
		ProgressLog.Describe(),
		RunLog.Describe(),
		FinalTop.Describe(),
		FastTop.Describe(),
		FinalDetail.Describe(),
		FastDetail.Describe(),
		QuotaRows.Describe(),
		IdentityBlocks.Describe(),
		TypeNotes.Describe(),
		MendedRejects.Describe(),
	}, settlementTables...)
}

// ByClaim names the tables whose rows count only while their run has a claim on their day.
func ByClaim() []string {
	return []string{
		FinalRows.Name, FinalMembers.Name, FinalTop.Name, FinalDetail.Name, ExpectedRows.Name,
		IdentityBlocks.Name, TypeNotes.Name, DivergenceRows.Name, FindingRows.Name,
	}
}
