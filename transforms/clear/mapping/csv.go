package mapping

import (
	"slices"
	"strings"

	"tallyline/io/cdc"
	"tallyline/io/files"
	"tallyline/schemas/document"
)

// csvChunk is how the rows of one chunk of CSV are read. They may be Debezium's, flattened.
type csvChunk struct {
	// The columns that Debezium adds, or -1.
	deleted, database, table int

	filePlan   plan
	tablePlans map[[2]string]plan // of rows that name their database and table
	change     cdc.Change         // has the origin of the current row
}

func (r *Reader) newCSVChunk() *csvChunk {
	columns := r.chunk.Layout.Columns
	c := &csvChunk{
		deleted:    slices.Index(columns, cdc.DeletedColumn),
		database:   slices.Index(columns, cdc.DatabaseColumn),
		table:      slices.Index(columns, cdc.TableColumn),
		tablePlans: map[[2]string]plan{},
	}
	if len(r.tables) == 0 { // there is nothing to look a row's table up in
		c.table = -1
	}
	c.filePlan = r.planFor(columns, &c.change, r.chunk.Source)
	return c
}

// readCSV returns only a fault of the whole file.
func (r *Reader) readCSV(c *csvChunk) error {
	cells := r.record.Cells
	p := r.planForCells(c, cells)
	if c.deleted >= 0 && strings.EqualFold(string(cells[c.deleted]), "true") {
		r.versions = r.versions[:0]
		if fault := r.readOldRow(p, cells, &c.change); fault != nil {
			r.to.Reject(r.record, fault)
		}
		return nil
	}
	fault := r.readRow(p, cells, &c.change)
	if fault == nil {
		return nil
	}
	isHeader, err := r.chunk.Layout.RepeatsHeader(cells)
	if err == nil && !isHeader {
		r.to.Reject(r.record, fault)
	}
	return err
}

// planForCells also sets the origin of the chunk's change.
func (r *Reader) planForCells(c *csvChunk, cells [][]byte) plan {
	c.change.Table = ""
	if c.table < 0 || len(cells[c.table]) == 0 {
		return c.filePlan
	}
	c.change.Table = string(cells[c.table])
	if c.database >= 0 {
		c.change.Database = string(cells[c.database])
	}
	origin := [2]string{c.change.Database, c.change.Table}
	p, known := c.tablePlans[origin]
	if !known {
		p = r.planFor(r.chunk.Layout.Columns, &c.change, r.chunk.Source)
		c.tablePlans[origin] = p
	}
	return p
}

// nameBrokenRow returns a record's fault. For a row with the wrong number of cells it adds the
// document, if the id stands where a stray delimiter cannot have moved it: first, or after the kind.
// The chunk is nil unless the record is CSV.
func (c *csvChunk) nameBrokenRow(record *files.Record) error {
	if c == nil || len(c.filePlan.bindings) != 1 {
		return record.Fault
	}
	b := *c.filePlan.bindings[0]
	kind := b.fields[document.FieldKind].column
	id := b.fields[document.FieldID].column
	if id > 1 || kind > 1 || id == 1 && kind != 0 || len(record.Cells) <= max(id, kind)+1 {
		return record.Fault
	}
	b.fields[document.FieldVersion] = boundField{column: -1}
	broken := row{binding: &b, values: record.Cells, change: new(cdc.Change)}
	return broken.named(record.Fault)
}
