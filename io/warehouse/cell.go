package warehouse

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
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

// ScalarCell holds a value that both warehouses' clients return alike: NULL, a boolean, a float or
// bytes. Any other value becomes its text.
func ScalarCell(value any) Cell {
	switch v := value.(type) {
	case nil:
		return Cell{}
	case bool:
		return BooleanCell(v)
	case float64:
		if text, err := json.Marshal(v); err == nil { // JSON has no infinity and no NaN
			return Cell{Kind: Number, Text: string(text)}
		}
	case []byte:
		return TextCell(hex.EncodeToString(v))
	}
	return TextCell(fmt.Sprint(value))
}

// BooleanCell holds true or false.
func BooleanCell(value bool) Cell { return Cell{Kind: JSON, Text: strconv.FormatBool(value)} }

// ListCell holds a JSON array.
func ListCell(elements []Cell) Cell {
	texts := make([]string, len(elements))
	for i, element := range elements {
		texts[i] = string(element.AppendJSON(nil))
	}
	return Cell{Kind: JSON, Text: "[" + strings.Join(texts, ",") + "]"}
}

// StructCell holds a JSON object, with a field for each name.
func StructCell(names []string, fields []Cell) Cell {
	texts := make([]string, len(fields))
	for i, field := range fields {
		key := append(wire.AppendQuoted(nil, names[i]), ':')
		texts[i] = string(field.AppendJSON(key))
	}
	return Cell{Kind: JSON, Text: "{" + strings.Join(texts, ",") + "}"}
}
