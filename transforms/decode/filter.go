package decode

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
)

// condition is one of a meter's filter, compiled.
type condition struct {
	*config.Condition
	slot    int
	whole   int           // with Exists, its index in the plan's wholes
	numeric bool          // some operand is a number
	accents bool          // some operand is not ASCII, so text in another encoding would never equal it
	times   *timeOperands // nil unless some operand is a time
}

// subjectOf returns the property that a condition tests. An object that a table has spread over
// columns has no text of its own, but it exists.
func (d *Decoder) subjectOf(m *meterPlan, c *condition) []byte {
	text := d.textFor(m, c.slot)
	if text == nil && c.Exists != nil && d.hasParts[c.whole] {
		return spreadObject
	}
	return text
}

var spreadObject = []byte("{...}")

// judge tests a property, which is nil if absent. It returns a fault if it cannot tell.
func (d *Decoder) judge(c *condition, text []byte) (holds bool, fault *Fault) {
	if c.accents && !d.isUTF8(text) {
		return false, propertyFault(c.Property, text, notUTF8)
	}
	wanted := c.Exists == nil || *c.Exists
	if text == nil || !wanted {
		return text == nil && !wanted, nil
	}
	s := subject{text: text}
	if c.numeric {
		var err error
		s.number, err = decimal.Parse(text)
		s.isNumber = err == nil
	}
	if c.times != nil {
		at, err := c.times.read(text)
		if err == nil {
			s.at, s.instants = at, c.times.instants
		} else if c.times.bounded {
			return false, propertyFault(c.Property, text, err.Error())
		}
	}
	return c.holds(&s), nil
}

func (c *condition) holds(s *subject) bool {
	return (c.Eq == nil || s.equals(*c.Eq)) &&
		(c.Ne == nil || !s.equals(*c.Ne)) &&
		s.within(c.Lt, -1, -1) &&
		s.within(c.Le, -1, 0) &&
		s.within(c.Gt, 1, 1) &&
		s.within(c.Ge, 0, 1) &&
		(c.In == nil || slices.ContainsFunc(c.In, s.equals)) &&
		!slices.ContainsFunc(c.NotIn, s.equals)
}

// subject is a property, in each form in which a condition may compare it.
type subject struct {
	text     []byte
	number   decimal.Decimal
	isNumber bool
	// If it is a time: its instant, and those of the operands by their text.
	at       int64
	instants map[string]int64
}

func (s *subject) equals(operand config.Operand) bool {
	if operand.Boolean {
		return strings.EqualFold(string(s.text), operand.Text)
	}
	return s.within(&operand, 0, 0)
}

// within compares the subject with the operand, and reports whether the result, which is -1, 0 or 1,
// lies from lowest to highest. Without an operand it holds. Text is neither below nor above a number
// or a time.
func (s *subject) within(operand *config.Operand, lowest, highest int) bool {
	var order int
	switch {
	case operand == nil:
		return true
	case operand.Time && s.instants == nil:
		return false
	case operand.Time:
		order = cmp.Compare(s.at, s.instants[operand.Text])
	case operand.Number == nil:
		order = bytes.Compare(s.text, []byte(operand.Text))
	case s.isNumber:
		order = s.number.Compare(operand.Number.Decimal)
	default:
		return false
	}
	return lowest <= order && order <= highest
}
