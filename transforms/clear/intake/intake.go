// Package intake turns the rows of files and the changes of a stream into versions of documents.
package intake

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"tallyline/io/cdc"
	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/document"
)

// Receiver is told what becomes of each record: at least one of these.
type Receiver interface {
	// Accept must copy the version.
	Accept(*document.Version)
	// Skip takes a record that is about no document, and says what it is.
	Skip(what string)
	Reject(record *files.Record, fault error)
}

// Reader reads chunks. It is not safe for concurrent use.
type Reader struct {
	// Tombstones must be flushed after the last chunk, or some are never accounted for.
	Tombstones *Tombstones
	// Coverage, unless it is nil, is filled in as rows are read.
	Coverage Coverage

	tables  []*table
	native  *table
	csv     config.CSV
	matchOn string

	to         Receiver
	file       string
	record     *files.Record
	snapshotAt int64
	// afterDeletion says that the last record deleted a row.
	afterDeletion bool
	// refusal is a fault of the config that a row has shown. No other row can be trusted then.
	refusal error

	shapes               map[string]shape
	currencies, statuses words
	taxable              []string // the currencies found to have a minor unit
	parser               fastjson.Parser
	row                  cdc.Row
	changes              []cdc.Change
	versions, emptied    []document.Version
	key, columns         []byte
}

// NewReader returns a reader for settings that have their defaults.
func NewReader(s config.Settlement, zone config.Zone, csv config.CSV) *Reader {
	r := &Reader{
		native: newTable("", config.SettlementTable{}, zone.Location()), csv: csv, matchOn: s.MatchOn,
		shapes: map[string]shape{}, Tombstones: new(Tombstones),
	}
	for _, name := range slices.Sorted(maps.Keys(s.Tables)) {
		r.tables = append(r.tables, newTable(name, s.Tables[name], zone.Location()))
	}
	return r
}

// Read gives each of the chunk's records to a receiver. Rows without a position rank by their
// message's publish time, or else by snapshotAt. An error is a fault of the whole file.
func (r *Reader) Read(chunk *files.Chunk, snapshotAt int64, to Receiver) error {
	ofFile := shape{}
	deleted := -1
	database := -1
	named := -1
	r.to = to
	r.file = chunk.Source
	if chunk.Segment.Number > 0 { // its files are cut at random, so they count as one
		r.file = "the archive"
	}
	if chunk.Layout != nil {
		ofFile = r.shapeOf(chunk.Layout.Columns, r.tablesWhere(func(t *table) bool { return t.readsFile(chunk.Source) }), true)
		deleted = slices.Index(chunk.Layout.Columns, cdc.DeletedColumn)
		if len(r.tables) > 0 {
			database = slices.Index(chunk.Layout.Columns, cdc.DatabaseColumn)
			named = slices.Index(chunk.Layout.Columns, cdc.TableColumn)
		}
	}
	plain := new(cdc.Change)
	ofTables := map[[2]string]shape{}
	shapeOf := func(cells [][]byte) shape {
		plain.Table = ""
		if named < 0 || len(cells[named]) == 0 {
			return ofFile
		}
		plain.Table = string(cells[named])
		if database >= 0 {
			plain.Database = string(cells[database])
		}
		origin := [2]string{plain.Database, plain.Table}
		if _, known := ofTables[origin]; !known {
			ofTables[origin] = r.shapeOf(chunk.Layout.Columns, r.tablesOf(plain, chunk.Source), false)
		}
		return ofTables[origin]
	}
	return chunk.Each(func(record *files.Record) error {
		r.record, r.snapshotAt = record, snapshotAt
		if record.Message != nil && record.Message.PublishTime.Unix() > 0 {
			r.snapshotAt = record.Message.PublishTime.UnixMicro()
		}
		followsDeletion := r.afterDeletion
		r.afterDeletion = false
		switch {
		case record.Message != nil && len(record.Raw) == 0:
			r.readTombstone(chunk.Source, followsDeletion)
		case record.Fault != nil:
			to.Reject(record, brokenRow(ofFile, record))
		case chunk.Layout == nil:
			r.readJSON(chunk.Source, followsDeletion)
		case deleted >= 0 && strings.EqualFold(string(record.Cells[deleted]), "true"):
			r.versions = r.versions[:0]
			if fault := r.readOldRow(shapeOf(record.Cells), record.Cells, plain); fault != nil {
				to.Reject(record, fault)
			}
		default:
			if fault := r.readRow(shapeOf(record.Cells), record.Cells, plain); fault != nil {
				if repeats, err := chunk.Layout.RepeatsHeader(record.Cells); err != nil {
					return fmt.Errorf("%s, %s: %w", chunk.Source, record.Position(), err)
				} else if !repeats {
					to.Reject(record, fault)
				}
			}
		}
		if r.refusal != nil {
			return fmt.Errorf("%s, %s: %w", chunk.Source, record.Position(), r.refusal)
		}
		return nil
	})
}

// brokenRow names the document of a row with the wrong number of cells, if its id stands where a
// stray delimiter cannot have moved it: first, or after the kind.
func brokenRow(s shape, record *files.Record) error {
	if len(s.bindings) != 1 {
		return record.Fault
	}
	b := *s.bindings[0]
	kind := b.fields[document.FieldKind].column
	id := b.fields[document.FieldID].column
	if id > 1 || kind > 1 || id == 1 && kind != 0 || len(record.Cells) <= max(id, kind)+1 {
		return record.Fault
	}
	b.fields[document.FieldVersion] = slot{column: -1}
	return (&row{binding: &b, values: record.Cells, change: new(cdc.Change)}).named(record.Fault)
}

const noRow = "tombstones, heartbeats and DDL"

func (r *Reader) readJSON(source string, followsDeletion bool) {
	value, err := r.parser.ParseBytes(r.record.Raw)
	if err != nil {
		r.to.Reject(r.record, errors.New("the record is not valid JSON"))
		return
	}
	if cdc.IsTombstone(value) {
		r.readTombstone(source, followsDeletion)
		return
	}
	r.changes, err = cdc.Read(r.changes[:0], value)
	if len(r.changes) == 1 && r.changes[0].Before != nil && r.changes[0].After == nil {
		r.Tombstones.addDeletion(keyOf(r.record, source))
		r.afterDeletion = true
	}
	switch {
	case err != nil && len(r.changes) == 1 && r.changes[0].Before == nil && r.changes[0].After == nil && len(r.tablesOf(&r.changes[0], source)) == 0:
		r.to.Skip("table " + r.changes[0].Table)
	case err != nil:
		r.to.Reject(r.record, err)
	case len(r.changes) == 0:
		r.to.Skip(noRow)
	default:
		for i := range r.changes {
			if fault := r.readChange(&r.changes[i], source); fault != nil {
				r.to.Reject(r.record, fault)
			}
		}
	}
}

func (r *Reader) tablesOf(c *cdc.Change, source string) []*table {
	if c.Table == "" {
		return r.tablesWhere(func(t *table) bool { return t.readsFile(source) })
	}
	return r.tablesWhere(func(t *table) bool { return t.readsTable(c.Database, c.Table) })
}

// load makes an object the current row.
func (r *Reader) load(object *fastjson.Value, c *cdc.Change, source string) shape {
	r.row.Set(object)
	r.key = append(r.key[:0], r.row.Names...)
	for _, origin := range []string{source, c.Database, c.Table} {
		r.key = append(append(r.key, 1), origin...)
	}
	s, known := r.shapes[string(r.key)]
	if !known {
		s = r.shapeOf(r.row.Columns(), r.tablesOf(c, source), c.Table == "")
		if len(r.shapes) >= 1000 {
			clear(r.shapes)
		}
		r.shapes[string(r.key)] = s
	}
	return s
}

// readChange also deletes the documents that a row no longer is, as when its id has changed.
func (r *Reader) readChange(c *cdc.Change, source string) error {
	if c.Flattened && len(r.tables) == 0 { // there is nothing to look its table up in
		c.Database, c.Table = "", ""
	}
	r.versions = r.versions[:0]
	if c.After != nil {
		s := r.load(c.After, c, source)
		if err := r.readRow(s, r.row.Values, c); err != nil || c.Before == nil || len(s.bindings) == 0 {
			return err
		}
	}
	s := r.load(c.Before, c, source)
	if s.fault == nil && len(s.bindings) == 0 && c.After == nil && len(r.tables) == 0 {
		// A deletion may have only a document's key. With other columns, it is of a table that only refers to documents.
		key := r.native.bind(r.row.Columns())
		if key.fields[document.FieldKind].column >= 0 && len(key.others) == 0 {
			s.bindings = []*binding{key}
		}
	}
	return r.readOldRow(s, r.row.Values, c)
}

// readOldRow deletes a row's documents, but for those that have just been read.
func (r *Reader) readOldRow(s shape, values [][]byte, c *cdc.Change) error {
	if s.fault == nil && len(s.bindings) == 0 && c.After == nil {
		r.to.Skip("table " + c.Table)
		return nil
	}
	hasAmount := func(b *binding) bool {
		return len((&row{binding: b, values: values, object: c.Before, change: c}).get(document.FieldAmount)) > 0
	}
	fault, deleted := s.fault, false
	for _, b := range s.bindings {
		old := row{binding: b, values: values, object: c.Before, change: c}
		v := document.Version{Content: document.Content{Deleted: true}}
		// The row says that it had no such document, which may come from a change that was never seen.
		if b.fields[document.FieldAmount].column >= 0 && !hasAmount(b) && slices.ContainsFunc(s.bindings, hasAmount) {
			v.Content = document.Blank
		}
		old.identify(&v)
		if old.fault == nil && len(r.versions) > 0 && r.versions[0].Position.Version.Compare(v.Position.Version) > 0 {
			v.Position.Version = r.versions[0].Position.Version
		}
		if old.fault == nil {
			old.fault = r.place(&v, c)
		}
		if old.fault != nil {
			fault = old.named(old.fault)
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

func (r *Reader) hasRead(v *document.Version) bool {
	return slices.ContainsFunc(r.versions, func(now document.Version) bool { return now.Kind == v.Kind && now.ID == v.ID })
}

// readRow accepts all of a row's documents or none. Where several tables read it, one whose amount
// is empty has no document in it, and any that it had is deleted.
func (r *Reader) readRow(s shape, values [][]byte, c *cdc.Change) error {
	r.versions = r.versions[:0]
	if len(s.bindings) == 0 {
		if s.fault == nil {
			r.to.Skip("table " + c.Table)
		}
		return s.fault
	}
	r.emptied = r.emptied[:0]
	for _, b := range s.bindings {
		current := row{binding: b, values: values, object: c.After, numeric: r.row.Numeric, change: c}
		r.Coverage.note(b, r.file)
		if err := b.lacks(c); err != nil {
			return current.named(err)
		}
		if len(s.bindings) > 1 && len(current.get(document.FieldAmount)) == 0 {
			gone := document.Version{Content: document.Blank}
			current.identify(&gone)
			if current.fault == nil && (!isCSV(c) || b.fields[document.FieldAmount].column >= 0) && r.place(&gone, c) == nil {
				r.emptied = append(r.emptied, gone)
			}
			continue
		}
		r.versions = append(r.versions, document.Version{})
		v := &r.versions[len(r.versions)-1]
		current.identify(v)
		r.content(&current, &v.Content)
		if current.fault != nil {
			return current.named(current.fault)
		}
		if err := r.place(v, c); err != nil {
			return current.named(err)
		}
	}
	// A row without any of the amounts' columns is more likely mapped wrongly than emptied.
	hasAmount := func(b *binding) bool { return b.fields[document.FieldAmount].column >= 0 }
	if len(r.versions) == 0 && c.Before == nil && (len(r.emptied) == 0 || !slices.ContainsFunc(s.bindings, hasAmount)) {
		return &Fault{Field: "amount", Cause: "is missing for each of the tables that read the row"}
	}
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
	return nil
}

func (r *Reader) place(v *document.Version, c *cdc.Change) error {
	if c.Format != cdc.Plain {
		v.Position.Log = strings.ToValidUTF8(c.Log.String(), "\ufffd")
	}
	switch {
	case v.Position.Known():
	case c.Format == cdc.Canal:
		return errors.New("the change has no position, as Canal's JSON has none of its own; map a version column under settlement.tables, or turn on GTIDs")
	case c.Format == cdc.Debezium && !c.Log.Snapshot:
		return errors.New("the change has no position: its source names no binlog file and no GTID; map a version column under settlement.tables")
	case c.Log.Time > 0:
		v.Position.SnapshotAt = c.Log.Time * 1000
	default:
		v.Position.SnapshotAt = r.snapshotAt
	}
	return nil
}
