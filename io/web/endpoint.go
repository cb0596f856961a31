package web

import (
	"context"
	"time"

	"tallyline/io/warehouse"
)

// Endpoint is one call of the API. Its checks, its answer's layout and its part of the OpenAPI document
// all come from this.
type Endpoint struct {
	Path    string // below /api/v1/
	Summary string
	Params  []Param
	// Facts hold for the whole answer, and Columns for each of its rows. One with Columns also takes
	// limit, offset and format.
	Facts, Columns []Field
	Answer         func(context.Context, Args) (Answer, error)
}

// Answer has a cell for each of its endpoint's Facts and Columns. Its rows begin at Args.Offset. One more
// than Args.Limit tells that there are others.
type Answer struct {
	Facts []warehouse.Cell
	Rows  [][]warehouse.Cell
	// AsOf is zero if the warehouse was read for this answer.
	AsOf time.Time
}

// Type is that of a parameter or a field.
type Type int

// The types.
const (
	Text    Type = iota
	Decimal      // a string in JSON, lest it be read as a float; only a field
	Integer
	Boolean
	Time  // RFC 3339
	Date  // YYYY-MM-DD
	Names // a list of strings; only a field
	Keys  // an object of strings and nulls; only a field
)

// Field is a key of an answer.
type Field struct {
	Name     string
	Type     Type
	Nullable bool
	Doc      string
}

// Param is a key of a request's query string. An empty value counts as none, unless NotEmpty.
type Param struct {
	Name               string
	Type               Type
	Doc                string
	Required, Repeated bool
	// NotEmpty is for a filter that keeps one customer from seeing the others.
	NotEmpty bool
	OneOf    []string
}
