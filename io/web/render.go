package web

import (
	"bytes"
	"fmt"
	"time"

	"tallyline/io/warehouse"
	"tallyline/schemas/wire"
)

// LargestAnswer bounds the bytes of a response.
const LargestAnswer = 32 << 20

// ErrTooLarge is for an answer past LargestAnswer.
var ErrTooLarge = BadRequest("the answer is larger than %d MiB; narrow it, or give a smaller limit", LargestAnswer>>20)

func (e *Endpoint) render(a Args, answer Answer, asOf time.Time) (body []byte, err error) {
	more := len(answer.Rows) > a.Limit
	if more {
		answer.Rows = answer.Rows[:a.Limit]
	}
	switch {
	case !a.csv():
		body = e.renderJSON(answer, more, asOf)
	case more: // a total of such a file would be wrong, and nothing in it would say so
		return nil, BadRequest("there are more than %d rows, and CSV is never cut short; "+
			"narrow the request, or use tallyline query --format csv", a.Limit)
	default:
		body, err = renderCSV(e.Columns, answer.Rows, a.Get("format"))
	}
	if len(body) > LargestAnswer {
		return nil, ErrTooLarge
	}
	return body, err
}

func (e *Endpoint) renderJSON(answer Answer, more bool, asOf time.Time) []byte {
	body := fmt.Appendf(nil, `{"as_of":%q`, asOf.UTC().Format(time.RFC3339))
	if len(e.Facts) > 0 {
		body = appendFields(append(body, ','), e.Facts, answer.Facts)
	}
	if e.Columns != nil {
		body = fmt.Appendf(body, `,"more":%t,"rows":[`, more)
		for i, row := range answer.Rows {
			if i > 0 {
				body = append(body, ',')
			}
			body = append(appendFields(append(body, '{'), e.Columns, row), '}')
		}
		body = append(body, ']')
	}
	// A raw reject may hold any bytes, and JSON may not.
	return bytes.ToValidUTF8(append(body, "}\n"...), []byte("\ufffd"))
}

// appendFields goes by each field's type, since warehouses differ in the kind that they give a sum of integers.
func appendFields(dst []byte, fields []Field, cells []warehouse.Cell) []byte {
	for i, field := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(wire.AppendQuoted(dst, field.Name), ':')
		switch cell := cells[i]; {
		case cell.Kind == warehouse.Null:
			dst = append(dst, "null"...)
		case field.Type == Integer || field.Type == Boolean || field.Type == Names || field.Type == Keys:
			dst = append(dst, cell.Text...)
		default:
			dst = wire.AppendQuoted(dst, cell.Text)
		}
	}
	return dst
}
