package mapping

import (
	"errors"
	"slices"
	"strings"

	"tallyline/io/cdc"
	"tallyline/schemas/document"
)

// readRow accepts all of a row's documents or none. Where several tables read it, one whose amount
// is empty has no document in it, and any that it had is deleted.
func (r *Reader) readRow(p plan, values [][]byte, c *cdc.Change) error {
	r.versions = r.versions[:0]
	r.emptied = r.emptied[:0]
	if p.fault != nil {
		return p.fault
	}
	if p.skips() {
		r.to.Skip("table " + c.Table)
		return nil
	}
	for _, b := range p.bindings {
		r.Coverage.note(b, r.chunk)
		current := row{binding: b, values: values, object: c.After, numeric: r.row.Numeric, change: c}
		if fault := r.readDocument(&current, len(p.bindings) > 1); fault != nil {
			return current.named(fault)
		}
	}
	// A row without any of the amounts' columns is more likely mapped wrongly than emptied.
	hasAmount := func(b *binding) bool { return b.has(document.FieldAmount) }
	if len(r.versions) == 0 && c.Before == nil && (len(r.emptied) == 0 || !slices.ContainsFunc(p.bindings, hasAmount)) {
		return &FieldFault{Field: "amount", Cause: "is missing for each of the tables that read the row"}
	}
	r.acceptRow()
	return nil
}

// readDocument adds what one table finds in a row to r.versions or r.emptied.
func (r *Reader) readDocument(current *row, isShared bool) error {
	c := current.change
	if err := current.checkColumns(c); err != nil {
		return err
	}
	if isShared && len(current.get(document.FieldAmount)) == 0 {
		blank := document.Version{Content: document.Blank}
		current.identify(&blank)
		saysEmpty := !isCSV(c) || current.has(document.FieldAmount) // JSON may leave out a null
		if current.fault == nil && saysEmpty && r.setPosition(&blank, c) == nil {
			r.emptied = append(r.emptied, blank)
		}
		return nil
	}
	r.versions = append(r.versions, document.Version{})
	v := &r.versions[len(r.versions)-1]
	current.identify(v)
	r.readContent(current, &v.Content)
	if current.fault != nil {
		return current.fault
	}
	return r.setPosition(v, c)
}

// acceptRow gives the handler what readDocument has found.
func (r *Reader) acceptRow() {
	for i := range r.emptied {
		if !r.hasRead(&r.emptied[i]) {
			r.versions = append(r.versions, r.emptied[i])
		}
	}
	if len(r.versions) == 0 {
		r.to.Skip("rows without an amount")
	}
	for i := range r.versions {
		r.to.Accept(&r.versions[i])
	}
}

// readOldRow deletes the documents of a row as it was before a change, except those that readRow
// has just found in the new row.
func (r *Reader) readOldRow(p plan, values [][]byte, c *cdc.Change) error {
	if p.skips() && c.After == nil {
		r.to.Skip("table " + c.Table)
		return nil
	}
	hasAmount := func(b *binding) bool {
		old := row{binding: b, values: values, object: c.Before, change: c}
		return len(old.get(document.FieldAmount)) > 0
	}
	fault := p.fault
	deleted := false
	for _, b := range p.bindings {
		v := document.Version{Content: document.Content{Deleted: true}}
		// The row says that it had no such document. A change that was never seen may have emptied it.
		if b.has(document.FieldAmount) && !hasAmount(b) && slices.ContainsFunc(p.bindings, hasAmount) {
			v.Content = document.Blank
		}
		old := row{binding: b, values: values, object: c.Before, change: c}
		if err := r.readDeletion(&old, &v); err != nil {
			fault = old.named(err)
		} else if !r.hasRead(&v) {
			r.to.Accept(&v)
			deleted = true
		}
	}
	if deleted || c.After != nil {
		return nil
	}
	return fault
}

// readDeletion fills in a deletion's identity and position. In an update it takes the new row's version.
func (r *Reader) readDeletion(old *row, v *document.Version) error {
	old.identify(v)
	if old.fault != nil {
		return old.fault
	}
	if len(r.versions) > 0 && r.versions[0].Position.Version.Compare(v.Position.Version) > 0 {
		v.Position.Version = r.versions[0].Position.Version
	}
	return r.setPosition(v, old.change)
}

// hasRead reports whether the current row has a version of the same document.
func (r *Reader) hasRead(v *document.Version) bool {
	sameDocument := func(read document.Version) bool { return read.Kind == v.Kind && read.ID == v.ID }
	return slices.ContainsFunc(r.versions, sameDocument)
}

var (
	errCanalPosition = errors.New("the change has no position, as Canal's JSON has none of its own; " +
		"map a version column under settlement.tables, or turn on GTIDs")
	errDebeziumPosition = errors.New("the change has no position: its source names no binlog file and no GTID; " +
		"map a version column under settlement.tables")
)

// setPosition adds the change's place in the binlog or, if there is no position at all, a rank.
func (r *Reader) setPosition(v *document.Version, c *cdc.Change) error {
	if c.Format != cdc.Plain {
		v.Position.Log = strings.ToValidUTF8(c.Log.String(), "\ufffd")
	}
	switch {
	case v.Position.Known():
	case c.Format == cdc.Canal:
		return errCanalPosition
	case c.Format == cdc.Debezium && !c.Log.Snapshot:
		return errDebeziumPosition
	case c.Log.Time > 0:
		v.Position.SnapshotAt = c.Log.Time * 1000
	default:
		v.Position.SnapshotAt = r.snapshotAt
	}
	return nil
}
