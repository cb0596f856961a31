// Package mapping turns the rows of files and the changes of a stream into versions of documents,
// as settlement.tables says.
package mapping

import (
	"fmt"
	"maps"
	"slices"

	"github.com/valyala/fastjson"

	"tallyline/io/cdc"
	"tallyline/io/files"
	"tallyline/schemas/config"
	"tallyline/schemas/document"
)

// Handler is told what becomes of each record, by at least one call.
type Handler interface {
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
	native  *table // of the rows that are documents as they stand
	csv     config.CSV
	matchOn string

	// The record being read.
	to         Handler
	chunk      *files.Chunk
	record     *files.Record
	snapshotAt int64
	// afterDeletion says that the last record deleted a row.
	afterDeletion bool
	// refusal is a fault of the config that a row has shown. No other row can be trusted then.
	refusal error

	// Caches, and memory that each record reuses.
	plans                map[string]plan // of JSON rows, by their columns and origin
	currencies, statuses caseCache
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
		Tombstones: new(Tombstones),
		native:     newTable("", config.SettlementTable{}, zone.Location()),
		csv:        csv,
		matchOn:    s.MatchOn,
		plans:      map[string]plan{},
	}
	for _, name := range slices.Sorted(maps.Keys(s.Tables)) {
		r.tables = append(r.tables, newTable(name, s.Tables[name], zone.Location()))
	}
	return r
}

// Read gives each of the chunk's records to a handler. Rows without a position rank by their
// message's publish time, or else by snapshotAt. An error is a fault of the whole file.
func (r *Reader) Read(chunk *files.Chunk, snapshotAt int64, to Handler) error {
	r.to = to
	r.chunk = chunk
	var csv *csvChunk
	if chunk.Layout != nil {
		csv = r.newCSVChunk()
	}
	return chunk.Each(func(record *files.Record) error {
		r.record = record
		r.snapshotAt = snapshotAt
		if record.Message != nil && record.Message.PublishTime.Unix() > 0 {
			r.snapshotAt = record.Message.PublishTime.UnixMicro()
		}
		followsDeletion := r.afterDeletion
		r.afterDeletion = false
		var err error
		switch {
		case record.Message != nil && len(record.Raw) == 0:
			r.readTombstone(followsDeletion)
		case record.Fault != nil:
			to.Reject(record, csv.nameBrokenRow(record))
		case csv == nil:
			r.readJSON(followsDeletion)
		default:
			err = r.readCSV(csv)
		}
		if err == nil {
			err = r.refusal
		}
		if err != nil {
			return fmt.Errorf("%s, %s: %w", chunk.Source, record.Position(), err)
		}
		return nil
	})
}
