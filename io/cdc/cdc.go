// Package cdc reads the envelopes in which Debezium and Canal send the changes of a MySQL binlog.
package cdc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/valyala/fastjson"

	"tallyline/schemas/document"
)

// Format is a kind of envelope.
type Format int

// The formats.
const (
	Plain Format = iota // no envelope: the record is the row
	Debezium
	Canal
)

// Change is what happened to one row. It is valid as long as its record is.
type Change struct {
	Format          Format
	Database, Table string
	// Before is nil for an insertion, and After for a deletion. Both are objects.
	Before, After *fastjson.Value
	Log           document.Log
	// Flattened says that the row is Debezium's, taken out of its envelope. Its format is Plain.
	Flattened bool
	// Typed says that a schema came with it, by which its decimals have been spelled out.
	Typed bool
}

// Encoded reports whether Debezium spelled the values: dates as numbers, and decimals perhaps in base64.
func (c *Change) Encoded() bool { return c.Format == Debezium || c.Flattened }

// Read returns the changes in a record. A tombstone, a heartbeat and DDL have none.
func Read(dst []Change, record *fastjson.Value) ([]Change, error) {
	schema, record := unwrap(record)
	switch {
	case record.Type() == fastjson.TypeNull:
		return dst, nil
	case record.Type() != fastjson.TypeObject:
		return dst, errors.New("the record is not a JSON object")
	case record.Exists("op") && (record.Exists("after") || record.Exists("before") || record.Exists("source", "table")):
		return readDebezium(dst, record, schema)
	case record.Exists("ddl") && record.Exists("source"), record.Exists("ts_ms") && record.GetObject().Len() == 1:
		return dst, nil
	case record.Exists("isDdl") || record.Exists("type") && record.Exists("table") && record.GetArray("data") != nil:
		return readCanal(dst, record)
	}
	c := Change{After: record, Typed: schema.GetArray("fields") != nil}
	c.Database, c.Table = text(record, DatabaseColumn), text(record, TableColumn)
	c.Flattened = c.Typed || c.Table != "" || record.Exists(DeletedColumn) || record.Exists("__op")
	if !c.Flattened {
		return append(dst, c), nil
	}
	if text(record, DeletedColumn) == "true" || record.GetBool(DeletedColumn) || text(record, "__op") == "d" {
		c.Before, c.After = record, nil
	}
	return append(dst, c), spellDecimals(record, schema)
}

// unwrap takes a record out of the wrapper in which Kafka Connect sends its schema, if it has that.
func unwrap(record *fastjson.Value) (schema, payload *fastjson.Value) {
	payload = record.Get("payload")
	if payload != nil && (record.Exists("schema") || payload.Exists("op")) {
		return record.Get("schema"), payload
	}
	return nil, record
}

// IsTombstone reports whether a record is the null that marks a deleted key.
func IsTombstone(record *fastjson.Value) bool {
	_, payload := unwrap(record)
	return payload.Type() == fastjson.TypeNull
}

// The columns that Debezium may add to a flattened row.
const (
	DeletedColumn  = "__deleted" // true in a deletion
	DatabaseColumn = "__db"
	TableColumn    = "__table"
)

func text(v *fastjson.Value, keys ...string) string { return string(v.GetStringBytes(keys...)) }

func object(v *fastjson.Value, key string) *fastjson.Value {
	if v.GetObject(key) == nil {
		return nil
	}
	return v.Get(key)
}

var errTruncate = errors.New("the table was truncated, which names no rows; send a deletion for each document that is gone")

func readCanal(dst []Change, record *fastjson.Value) ([]Change, error) {
	operation := strings.ToUpper(text(record, "type"))
	change := Change{Format: Canal, Database: text(record, "database"), Table: text(record, "table")}
	switch {
	case operation == "TRUNCATE":
		return append(dst, change), errTruncate
	case record.GetBool("isDdl") || operation == "QUERY":
		return dst, nil
	case operation != "INSERT" && operation != "INIT" && operation != "UPDATE" && operation != "DELETE":
		return dst, fmt.Errorf("the Canal message has the type %q, not INSERT, UPDATE or DELETE", operation)
	}
	if gtid := text(record, "gtid"); gtid != "" {
		if err := change.Log.SetGTIDs(gtid); err != nil {
			return dst, err
		}
	}
	// Canal does not number a transaction's changes, so those of one row conflict, and this is their likeliest order.
	change.Log.Row = map[string]int64{"UPDATE": 1, "DELETE": 2}[operation]
	old := record.GetArray("old")
	for i, row := range record.GetArray("data") {
		if row.Type() != fastjson.TypeObject {
			return dst[:len(dst)-i], errors.New("the Canal message has a row that is not an object")
		}
		change.Before, change.After = nil, row
		if operation == "DELETE" {
			change.Before, change.After = row, nil
		} else if operation == "UPDATE" && i < len(old) {
			change.Before = overlaid(row, old[i])
		}
		dst = append(dst, change)
	}
	return dst, nil
}

// overlaid returns a row as it was, from the old values of the columns that changed.
func overlaid(row, old *fastjson.Value) *fastjson.Value {
	before := new(fastjson.Arena).NewObject()
	for _, layer := range []*fastjson.Value{row, old} {
		layer.GetObject().Visit(func(key []byte, v *fastjson.Value) { before.Set(string(key), v) })
	}
	return before
}
