package warehouse

import (
	"strconv"
	"strings"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/wire"
)

// Cell is one value of a result, as text: a decimal with all its digits, a time in RFC 3339 and UTC.
type Cell struct {
	Kind CellKind
	Text string
}

// CellKind says how a cell is shown.
type CellKind int

// The kinds of cell.
const (
	Null CellKind = iota
	Text
	Decimal // which JSON must quote, lest it be read as a float
	Number  // any other
	JSON    // true, false, a list or a struct
)

// AppendJSON appends the cell as a JSON value.
func (c Cell) AppendJSON(dst []byte) []byte {
	switch c.Kind {
	case Null:
		return append(dst, "null"...)
	case Text, Decimal:
		return wire.AppendQuoted(dst, c.Text)
	default:
		return append(dst, c.Text...)
	}
}

// Inert is the cell's text for CSV. What a spreadsheet would run as a formula gets an apostrophe before it.
func (c Cell) Inert() string {
	if c.Text == "" || !strings.ContainsRune("=+-@\t\r", rune(c.Text[0])) {
		return c.Text
	}
	if _, err := decimal.Parse([]byte(c.Text)); err != decimal.ErrSyntax {
		return c.Text
	}
	return "'" + c.Text
}

// TextCell holds text.
func TextCell[T ~string](text T) Cell { return Cell{Kind: Text, Text: string(text)} }

// OptionalCell holds text, or NULL for nil.
func OptionalCell(text *string) Cell {
	if text == nil {
		return Cell{}
	}
	return TextCell(*text)
}

// DecimalCell holds a number, or NULL for nil.
func DecimalCell(value *config.Number) Cell {
	if value == nil {
		return Cell{}
	}
	return Cell{Kind: Decimal, Text: value.String()}
}

// IntegerCell holds a count.
func IntegerCell[N int | int64](n N) Cell {
	return Cell{Kind: Number, Text: strconv.FormatInt(int64(n), 10)}
}

// BooleanCell holds true or false.
func BooleanCell(value bool) Cell { return Cell{Kind: JSON, Text: strconv.FormatBool(value)} }
