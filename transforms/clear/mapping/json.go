package mapping

import (
	"errors"

	"github.com/valyala/fastjson"

	"tallyline/io/cdc"
	"tallyline/schemas/document"
)

// noRow is what the summary calls the skipped records that have no row.
const noRow = "tombstones, heartbeats and DDL"

// readJSON reads a plain row, or the changes in an envelope. Parquet rows come as JSON too.
func (r *Reader) readJSON(followsDeletion bool) {
	value, err := r.parser.ParseBytes(r.record.Raw)
	if err != nil {
		r.to.Reject(r.record, errors.New("the record is not valid JSON"))
		return
	}
	if cdc.IsTombstone(value) {
		r.readTombstone(followsDeletion)
		return
	}
	r.changes, err = cdc.Read(r.changes[:0], value)
	if len(r.changes) == 1 && r.changes[0].Before != nil && r.changes[0].After == nil {
		r.Tombstones.addDeletion(keyOf(r.record, r.chunk.Source))
		r.afterDeletion = true
	}
	switch {
	case err != nil && r.truncatesOtherTable():
		r.to.Skip("table " + r.changes[0].Table)
	case err != nil:
		r.to.Reject(r.record, err)
	case len(r.changes) == 0:
		r.to.Skip(noRow)
	default:
		for i := range r.changes {
			if fault := r.readChange(&r.changes[i]); fault != nil {
				r.to.Reject(r.record, fault)
			}
		}
	}
}

// truncatesOtherTable reports whether the record is a change without rows, of a table that is not listed.
func (r *Reader) truncatesOtherTable() bool {
	if len(r.changes) != 1 {
		return false
	}
	c := &r.changes[0]
	return c.Before == nil && c.After == nil && len(r.tablesOfChange(c, r.chunk.Source)) == 0
}

// readChange also deletes the documents that a row no longer has, as when its id has changed.
func (r *Reader) readChange(c *cdc.Change) error {
	if c.Flattened && len(r.tables) == 0 { // there is nothing to look its table up in
		c.Database, c.Table = "", ""
	}
	r.versions = r.versions[:0]
	if c.After != nil {
		p := r.load(c.After, c)
		if err := r.readRow(p, r.row.Values, c); err != nil || c.Before == nil || p.skips() {
			return err
		}
	}
	p := r.load(c.Before, c)
	if p.skips() && c.After == nil && len(r.tables) == 0 {
		// A deletion may have only a document's key. If it has other columns, its table only refers to documents.
		key := r.native.bind(r.row.Columns())
		if key.has(document.FieldKind) && len(key.others) == 0 {
			p.bindings = []*binding{key}
		}
	}
	return r.readOldRow(p, r.row.Values, c)
}

// load makes an object the current row, and returns the plan for it.
func (r *Reader) load(object *fastjson.Value, c *cdc.Change) plan {
	const mostPlans = 1000
	r.row.Set(object)
	r.key = append(r.key[:0], r.row.Names...)
	for _, origin := range []string{r.chunk.Source, c.Database, c.Table} {
		r.key = append(append(r.key, 1), origin...)
	}
	p, known := r.plans[string(r.key)]
	if !known {
		p = r.planFor(r.row.Columns(), c, r.chunk.Source)
		if len(r.plans) >= mostPlans {
			clear(r.plans)
		}
		r.plans[string(r.key)] = p
	}
	return p
}
