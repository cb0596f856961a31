// Package cdc reads the envelopes in which Debezium and Canal send the changes of a MySQL binlog.
package cdc

import (
	"errors"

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
	case isDebezium(record):
		return readDebezium(dst, record, schema)
	case isDDLOrHeartbeat(record):
		return dst, nil
	case isCanal(record):
		return readCanal(dst, record)
	}
	c := Change{
		Database: text(record, DatabaseColumn),
		Table:    text(record, TableColumn),
		After:    record,
		Typed:    schema.GetArray("fields") != nil,
	}
	c.Flattened = c.Typed || c.Table != "" || record.Exists(DeletedColumn) || record.Exists("__op")
	if !c.Flattened {
		return append(dst, c), nil
	}
	if text(record, DeletedColumn) == "true" || record.GetBool(DeletedColumn) || text(record, "__op") == "d" {
		c.Before, c.After = record, nil
	}
	return append(dst, c), spellDecimals(record, schema)
}

func isDebezium(record *fastjson.Value) bool {
	return record.Exists("op") &&
		(record.Exists("after") || record.Exists("before") || record.Exists("source", "table"))
}

func isDDLOrHeartbeat(record *fastjson.Value) bool {
	return record.Exists("ddl") && record.Exists("source") || record.Exists("ts_ms") && record.GetObject().Len() == 1
}

func isCanal(record *fastjson.Value) bool {
	return record.Exists("isDdl") || record.Exists("type") && record.Exists("table") && record.GetArray("data") != nil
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

var errTruncate = errors.New("the table was truncated, which names no rows; " +
	"send a deletion for each document that is gone")
