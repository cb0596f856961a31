package cdc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/valyala/fastjson"
)

// readCanal reads one of Canal's flat messages, which may hold many rows.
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
	// Canal does not number the changes within a transaction, so two of one row conflict.
	// This is their likeliest order.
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
