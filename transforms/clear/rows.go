package clear

import (
	"errors"

	"tallyline/io/files"
	"tallyline/schemas/decimal"
	"tallyline/schemas/document"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/clear/clearing"
	"tallyline/transforms/clear/intake"
	"tallyline/transforms/decode"
)

// rows gathers what one goroutine has to write, and its report.
type rows struct {
	runID   string
	segment int64
	report  *Report
	courier courier

	documents sheet[tables.Document]
	entries   sheet[tables.Entry]
	bills     sheet[tables.BillState]
	accounts  sheet[tables.AccountState]
	rejects   sheet[tables.Reject]
}

func newRows(runID string, segment int64) *rows {
	r := &rows{runID: runID, segment: segment, report: NewReport()}
	r.documents.table, r.entries.table, r.bills.table = tables.DocumentRows, tables.EntryRows, tables.BillRows
	r.accounts.table, r.rejects.table = tables.AccountRows, tables.RejectRows
	return r
}

func optionalOf(n tables.Number) document.Optional {
	if n == nil {
		return document.Optional{}
	}
	return document.Some(decimal.FromBytes(n[:]))
}

func (r *rows) document(v *document.Version) {
	row := tables.Document{
		RunID: r.runID, Segment: r.segment, Kind: v.Kind.String(), ID: v.ID, Deleted: v.Deleted, PartyID: v.PartyID, Date: v.Date,
		Amount: r.documents.number(v.Amount), Currency: v.Currency, Status: v.Status, TaxRate: r.documents.optional(v.TaxRate), Others: v.Columns,
		Version: r.documents.optional(v.Position.Version), Binlog: v.Position.Log,
		Source: new(int64(v.Source)), Mapping: new(v.Mapping),
	}
	if !v.Position.Known() {
		row.SnapshotAt = new(tables.Micros(v.Position.SnapshotAt))
	}
	r.documents.add(row)
}

func versionOf(row *tables.Document) document.Version {
	v := document.Version{ID: row.ID, Stored: true, Position: document.Position{Version: optionalOf(row.Version), Log: row.Binlog}}
	v.Content = document.Content{
		Deleted: row.Deleted, PartyID: row.PartyID, Date: row.Date, Amount: optionalOf(row.Amount).Decimal, Currency: row.Currency,
		Status: row.Status, TaxRate: optionalOf(row.TaxRate), Columns: row.Others,
	}
	v.Source = document.UnknownSource
	if row.Source != nil && row.Mapping != nil {
		v.Source, v.Mapping = document.Source(*row.Source), *row.Mapping
	}
	v.Kind, _ = document.KindOf(row.Kind)
	if row.SnapshotAt != nil {
		v.Position.SnapshotAt = int64(*row.SnapshotAt)
	}
	return v
}

// standing writes how a party's standing differs from what it was.
func (r *rows) standing(party string, before, after *clearing.Standing) {
	gone, come := clearing.Differ(before, after)
	r.add(party, &gone, tables.Reverse)
	r.add(party, &come, tables.Apply)
	effect := &r.report.Effect
	effect.Reversals = effect.Reversals + int64(len(gone.Allocations))
	effect.Applications = effect.Applications + int64(len(come.Allocations))
	if !gone.Empty() || !come.Empty() {
		effect.PartiesChanged++
	}
	if after.Blocked() && !before.Blocked() {
		effect.NewlyBlocked++
	} else if before.Blocked() && !after.Blocked() {
		effect.Unblocked++
	}
}

func (r *rows) add(party string, s *clearing.Standing, action string) {
	for i := range s.Allocations {
		a := &s.Allocations[i]
		r.entries.add(tables.Entry{
			RunID: r.runID, Segment: r.segment, Party: party, Currency: a.Currency, BillID: a.BillID, CreditID: a.CreditID,
			CreditKind: a.CreditKind.String(), Amount: r.entries.number(a.Amount), TaxDifference: r.entries.number(a.TaxDifference), Action: action,
		})
	}
	for i := range s.Bills {
		b := &s.Bills[i]
		r.bills.add(tables.BillState{
			RunID: r.runID, Segment: r.segment, Party: party, Currency: b.Currency, BillID: b.ID, Date: b.Date,
			Amount: r.bills.number(b.Amount), Open: r.bills.number(b.Open), Held: b.Held, Removed: action == tables.Reverse,
		})
	}
	for _, a := range s.Accounts {
		r.accounts.add(tables.AccountState{
			RunID: r.runID, Segment: r.segment, Party: party, Currency: a.Currency, Open: r.accounts.optional(a.Open), Credit: r.accounts.optional(a.Credit),
			OldestOpen: tables.Optional(a.OldestOpen), Blocked: a.Blocked, Removed: action == tables.Reverse,
		})
	}
}

func (r *rows) reject(row tables.Reject, cause string) {
	r.report.Found.Reject(cause, tally.Reason{Count: 1, Example: row.Source + ", " + row.Position + ": " + row.Reason})
	r.rejects.add(row)
}

// receiver accounts for the records of one source.
type receiver struct {
	*rows
	source  string
	file    document.Source
	mapping int64
	accept  func(*document.Version)
}

func (r *receiver) Accept(v *document.Version) {
	r.report.Changes.Read++
	v.Source, v.Mapping = r.file, r.mapping
	r.accept(v)
}

func (r *receiver) Skip(what string) {
	r.report.Changes.Read++
	r.report.Changes.Skipped++
	count(&r.report.Changes.SkippedAs, what, 1)
}

func (r *receiver) Reject(record *files.Record, fault error) {
	r.report.Changes.Read++
	r.report.Changes.Rejected++
	origin := decode.OriginOf(record, r.source)
	row := tables.Reject{RunID: r.runID, Reason: files.Label(fault.Error()), Source: origin.Source, Position: origin.Position, Raw: origin.Raw}
	if record.Message != nil && record.Message.ID != "" {
		row.Key = origin.Position + " at " + record.Message.PublishTime.UTC().String() // the same in each delivery
	}
	if named, ok := errors.AsType[*intake.DocumentFault](fault); ok {
		row.DocumentKind = tables.Optional(named.Kind)
		row.DocumentID = &named.ID
		row.DocumentVersion = r.rejects.optional(named.Version)
	}
	cause := row.Reason
	if ofField, ok := errors.AsType[*intake.Fault](fault); ok {
		cause = ofField.Field + " " + ofField.Cause
	}
	r.reject(row, cause)
}

// fileRows is the number of rows at which a file is written.
const fileRows = 100_000

// stage begins to write the tables that have at least so many rows, for the run to publish.
func (r *rows) stage(dir string, least int) {
	r.documents.stage(dir, least, &r.courier)
	r.entries.stage(dir, least, &r.courier)
	r.bills.stage(dir, least, &r.courier)
	r.accounts.stage(dir, least, &r.courier)
	r.rejects.stage(dir, least, &r.courier)
}

// finish waits for the files, and adds them to the report.
func (r *rows) finish() error {
	r.courier.busy.Wait()
	r.report.Found.Outputs = r.courier.written
	return r.courier.err
}
