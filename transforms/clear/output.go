package clear

import (
	"tallyline/schemas/document"
	"tallyline/schemas/job"
	"tallyline/schemas/tables"
	"tallyline/schemas/tally"
	"tallyline/transforms/clear/fifo"
)

// fileRows is the number of rows at which a file is written.
const fileRows = 100_000

// output gathers the rows that one worker writes, and its report.
type output struct {
	runID   string
	segment int64
	report  *Report
	writer  fileWriter

	documents rowBuffer[tables.Document]
	entries   rowBuffer[tables.Entry]
	bills     rowBuffer[tables.BillState]
	accounts  rowBuffer[tables.AccountState]
	rejects   rowBuffer[tables.Reject]
}

func newOutput(j *job.Job, segment int64) *output {
	return &output{runID: j.RunID, segment: segment, report: NewReport(), writer: fileWriter{dir: j.Output}}
}

func (o *output) addVersion(v *document.Version) {
	row := tables.Document{
		RunID:    o.runID,
		Segment:  o.segment,
		Kind:     v.Kind.String(),
		ID:       v.ID,
		Deleted:  v.Deleted,
		PartyID:  v.PartyID,
		Date:     v.Date,
		Amount:   o.documents.number(v.Amount),
		Currency: v.Currency,
		Status:   v.Status,
		TaxRate:  o.documents.optional(v.TaxRate),
		Others:   v.Columns,
		Version:  o.documents.optional(v.Position.Version),
		Binlog:   v.Position.Log,
		Source:   new(int64(v.Source)),
		Mapping:  new(v.Mapping),
	}
	if !v.Position.Known() {
		row.SnapshotAt = new(tables.Micros(v.Position.SnapshotAt))
	}
	o.documents.add(row)
}

// addDifference adds the rows that take a party from one standing to another.
func (o *output) addDifference(party string, before, after *fifo.Standing) {
	removed, added := fifo.Diff(before, after)
	o.addStanding(party, &removed, tables.Reverse)
	o.addStanding(party, &added, tables.Apply)

	effect := &o.report.Effect
	effect.Reversals += int64(len(removed.Allocations))
	effect.Applications += int64(len(added.Allocations))
	if !removed.Empty() || !added.Empty() {
		effect.PartiesChanged++
	}
	if after.Blocked() && !before.Blocked() {
		effect.NewlyBlocked++
	} else if before.Blocked() && !after.Blocked() {
		effect.Unblocked++
	}
}

func (o *output) addStanding(party string, s *fifo.Standing, action string) {
	for i := range s.Allocations {
		a := &s.Allocations[i]
		o.entries.add(tables.Entry{
			RunID:         o.runID,
			Segment:       o.segment,
			Party:         party,
			Currency:      a.Currency,
			BillID:        a.BillID,
			CreditID:      a.CreditID,
			CreditKind:    a.CreditKind.String(),
			Amount:        o.entries.number(a.Amount),
			TaxDifference: o.entries.number(a.TaxDifference),
			Action:        action,
		})
	}
	for i := range s.Bills {
		b := &s.Bills[i]
		o.bills.add(tables.BillState{
			RunID:    o.runID,
			Segment:  o.segment,
			Party:    party,
			Currency: b.Currency,
			BillID:   b.ID,
			Date:     b.Date,
			Amount:   o.bills.number(b.Amount),
			Open:     o.bills.number(b.Open),
			Held:     b.Held,
			Removed:  action == tables.Reverse,
		})
	}
	for _, a := range s.Accounts {
		o.accounts.add(tables.AccountState{
			RunID:      o.runID,
			Segment:    o.segment,
			Party:      party,
			Currency:   a.Currency,
			Open:       o.accounts.optional(a.Open),
			Credit:     o.accounts.optional(a.Credit),
			OldestOpen: tables.Optional(a.OldestOpen),
			Blocked:    a.Blocked,
			Removed:    action == tables.Reverse,
		})
	}
}

// addReject takes the cause under which the summary counts the row.
func (o *output) addReject(row tables.Reject, cause string) {
	example := row.Source + ", " + row.Position + ": " + row.Reason
	o.report.Found.Reject(cause, tally.Reason{Count: 1, Example: example})
	o.rejects.add(row)
}

// writeFiles begins to write a file for each table that has at least so many rows.
func (o *output) writeFiles(least int) {
	o.documents.write(&o.writer, tables.DocumentRows, least)
	o.entries.write(&o.writer, tables.EntryRows, least)
	o.bills.write(&o.writer, tables.BillRows, least)
	o.accounts.write(&o.writer, tables.AccountRows, least)
	o.rejects.write(&o.writer, tables.RejectRows, least)
}

// awaitFiles waits until the files are written, and adds them to the report for the run to publish.
func (o *output) awaitFiles() error {
	o.writer.busy.Wait()
	o.report.Found.Outputs = o.writer.written
	return o.writer.err
}
