package decode

import (
	"bytes"
	"slices"
	"strings"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
)

type condition struct {
	*config.Condition
	slot    int
	whole   int  // with Exists, its index in the plan's wholes
	numeric bool // some operand is a number
	accents bool // some operand is not ASCII, so text in another encoding would never equal it
}

// subjectOf is textFor. To exists, an object is there too if a table has spread it over columns.
func (d *Decoder) subjectOf(m *meterPlan, c *condition) []byte {
	text := d.textFor(m, c.slot)
	if text == nil && c.Exists != nil && d.hasParts[c.whole] {
		return spreadObject
	}
	return text
}

var spreadObject = []byte("{...}")

// holds tests a property, which is nil if absent.
func (c *condition) holds(text []byte) bool {
	if wanted := c.Exists == nil || *c.Exists; text == nil || !wanted {
		return text == nil && !wanted
	}
	s := subject{text: text}
	if c.numeric {
		var err error
		s.number, err = decimal.Parse(text)
		s.isNumber = err == nil
	}
	return (c.Eq == nil || s.equals(*c.Eq)) && (c.Ne == nil || !s.equals(*c.Ne)) &&
		s.within(c.Lt, -1, -1) && s.within(c.Le, -1, 0) && s.within(c.Gt, 1, 1) && s.within(c.Ge, 0, 1) &&
		(c.In == nil || slices.ContainsFunc(c.In, s.equals)) && !slices.ContainsFunc(c.NotIn, s.equals)
}

type subject struct {
	text     []byte
	number   decimal.Decimal
	isNumber bool
}

func (s *subject) equals(operand config.Operand) bool {
	if operand.Boolean {
		return strings.EqualFold(string(s.text), operand.Text)
	}
	return s.within(&operand, 0, 0)
}

// within reports whether the subject compares with the operand, if there is one, as something from
// lowest to highest. Text is neither below nor above a number.
func (s *subject) within(operand *config.Operand, lowest, highest int) bool {
	var order int
	switch {
	case operand == nil:
		return true
	case operand.Number == nil:
		order = bytes.Compare(s.text, []byte(operand.Text))
	case s.isNumber:
		order = s.number.Compare(operand.Number.Decimal)
	default:
		return false
	}
	return lowest <= order && order <= highest
}
