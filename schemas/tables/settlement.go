package tables

import "tallyline/schemas/calendar"

// Settle is the kind of a run that clears bills.
const Settle = "settle"

// Document is one version of a bill, an invoice or a payment.
type Document struct {
	RunID      string       `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Segment    int64        `parquet:"segment,delta" doc:"From a change stream, the archive's segment; the row counts once progress has reached it. Else 0."`
	Kind       string       `parquet:"kind,dict" doc:"bill, invoice or payment."`
	ID         string       `parquet:"id,plain" doc:"The document's id."`
	Deleted    bool         `parquet:"deleted" doc:"The version is a deletion, and has only a position."`
	PartyID    string       `parquet:"party_id,plain" doc:"The party."`
	Date       calendar.Day `parquet:"date,date" doc:"The document's date."`
	Amount     Number       `parquet:"amount,decimal(18:38)" doc:"The amount."`
	Currency   string       `parquet:"currency,dict" doc:"The currency, in upper case."`
	Status     string       `parquet:"status,dict" doc:"The status, in lower case; else empty. In a deletion, no amount if its row only lacks that, or withdrawn if only an earlier mapping made it."`
	TaxRate    Number       `parquet:"tax_rate,decimal(18:38)" doc:"The tax rate."`
	Others     string       `parquet:"other_columns,plain" doc:"The row's other columns as JSON, for matchOn; else empty."`
	Version    Number       `parquet:"version,decimal(18:38)" doc:"The version column; a time counts in milliseconds."`
	Binlog     string       `parquet:"binlog,plain" doc:"The change's place in a binlog; else empty."`
	SnapshotAt *Micros      `parquet:"snapshot_at,timestamp(microsecond)" doc:"The rank of a row that has neither."`
	Source     *int64       `parquet:"source_hash" doc:"A hash of its file's path; 0 for a message."`
	Mapping    *int64       `parquet:"mapping" doc:"Rises with each change of the config that reads documents."`
}

// DocumentFile is a file that a settle run read.
type DocumentFile struct {
	RunID      string `parquet:"run_id,dict" doc:"The run."`
	Digest     string `parquet:"digest" doc:"A hash of the file's content."`
	SnapshotAt Micros `parquet:"snapshot_at,timestamp(microsecond)" doc:"The rank of its rows that have no position."`
}

// Entry applies an allocation, or reverses the whole of one.
type Entry struct {
	RunID         string `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Segment       int64  `parquet:"segment,delta" doc:"As in document_rows."`
	Party         string `parquet:"party,dict" doc:"The value of the matchOn column."`
	Currency      string `parquet:"currency,dict" doc:"The currency."`
	BillID        string `parquet:"bill_id,plain" doc:"The bill."`
	CreditID      string `parquet:"credit_id,plain" doc:"The credit."`
	CreditKind    string `parquet:"credit_kind,dict" doc:"invoice, payment or, for a negative one, bill."`
	Amount        Number `parquet:"amount,decimal(18:38)" doc:"The allocation's amount, which is positive in a reversal too."`
	TaxDifference Number `parquet:"tax_difference,decimal(18:38)" doc:"The allocation's tax difference."`
	Action        string `parquet:"action,dict" doc:"apply or reverse."`
}

// The actions of an entry.
const (
	Apply   = "apply"
	Reverse = "reverse"
)

// BillState is how far a bill was cleared.
type BillState struct {
	RunID    string       `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Segment  int64        `parquet:"segment,delta" doc:"As in document_rows."`
	Party    string       `parquet:"party,dict" doc:"The value of the matchOn column."`
	Currency string       `parquet:"currency,dict" doc:"The currency."`
	BillID   string       `parquet:"bill_id,plain" doc:"The bill."`
	Date     calendar.Day `parquet:"date,date" doc:"The bill's date."`
	Amount   Number       `parquet:"amount,decimal(18:38)" doc:"The bill's amount."`
	Open     Number       `parquet:"open_amount,decimal(18:38)" doc:"The part that no credit clears."`
	Held     bool         `parquet:"held" doc:"Its status is one of hold."`
	Removed  bool         `parquet:"removed" doc:"The row withdraws this state."`
}

// AccountState is where a party stood in one currency.
type AccountState struct {
	RunID      string        `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Segment    int64         `parquet:"segment,delta" doc:"As in document_rows."`
	Party      string        `parquet:"party,plain" doc:"The value of the matchOn column."`
	Currency   string        `parquet:"currency,dict" doc:"The currency."`
	Open       Number        `parquet:"open_amount,decimal(18:38)" doc:"What is open of bills that are not held; NULL past 20 digits."`
	Credit     Number        `parquet:"unused_credit,decimal(18:38)" doc:"The credit that is left over; NULL past 20 digits."`
	OldestOpen *calendar.Day `parquet:"oldest_open_date,date" doc:"The date of the oldest open bill."`
	Blocked    bool          `parquet:"blocked" doc:"The party has an open bill that is too old, in any currency."`
	Removed    bool          `parquet:"removed" doc:"The row withdraws this state."`
}

// The tables of settlement. Their keys drop only repeats, since a later row may never be committed.
var (
	DocumentRows = Table[Document]{
		Name:   "document_rows",
		Doc:    "The versions of documents that were not stale when they were read, and rows without a position.",
		Newest: lastRun,
		Key: "run_id, segment, kind, id, deleted, party_id, date, amount, currency, status, " +
			"tax_rate, other_columns, version, binlog, snapshot_at, source_hash, mapping",
	}
	DocumentFiles = Table[DocumentFile]{
		Name: "document_files",
		Doc:  "The rank that each settle run gave to each file.",
	}
	EntryRows = Table[Entry]{
		Name:   "entry_rows",
		Doc:    "Each change of an allocation.",
		Newest: lastRun,
		Key:    "run_id, segment, party, currency, bill_id, credit_kind, credit_id, action",
	}
	BillRows = Table[BillState]{
		Name:   "bill_rows",
		Doc:    "Each change in how far a bill is cleared.",
		Key:    "run_id, segment, party, currency, bill_id, removed",
		Newest: lastRun,
	}
	AccountRows = Table[AccountState]{
		Name:   "account_rows",
		Doc:    "Each change in a party's arrears.",
		Key:    "run_id, segment, party, currency, removed",
		Newest: lastRun,
	}
)

var (
	settlementTables []Description
	settlementViews  = []string{"document_versions", "settlement_entries", "allocations", "arrears", "bill_status"}
)

// Go does not see that Describe needs columnTypes, and would run it first in a variable's initialiser.
func init() {
	settlementTables = []Description{
		DocumentRows.Describe(),
		DocumentFiles.Describe(),
		EntryRows.Describe(),
		BillRows.Describe(),
		AccountRows.Describe(),
	}
}
