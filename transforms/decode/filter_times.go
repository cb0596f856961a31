package decode

import (
	"errors"
	"math"
	"slices"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/instant"
)

// timeOperands compares a property with the times of a condition. Both are in the input's zone,
// unless they name one.
type timeOperands struct {
	parser   instant.Parser
	instants map[string]int64 // by the operand's text
	bounded  bool             // lt, le, gt or ge has one, so the property has to be a time
}

// newTimeOperands returns nil for a condition without times.
func newTimeOperands(c *config.Condition, input *config.Input) *timeOperands {
	if !slices.ContainsFunc(c.Operands(), func(operand *config.Operand) bool { return operand.Time }) {
		return nil
	}
	t := &timeOperands{instants: map[string]int64{}}
	t.parser.Zone = input.Timezone.Location()
	bounds := []*config.Operand{c.Lt, c.Le, c.Gt, c.Ge}
	for _, operand := range c.Operands() {
		if operand.Time {
			t.instants[operand.Text], _ = t.read([]byte(operand.Text)) // the config was validated
			t.bounded = t.bounded || slices.Contains(bounds, operand)
		}
	}
	t.parser.Layout = input.TimeLayout // which is for records alone
	return t
}

// read also takes dates that no event can have, such as a birthday or 9999-12-31. A number out of
// range is more likely no epoch at all, such as 20260312.
func (t *timeOperands) read(text []byte) (int64, error) {
	at, err := t.parser.Parse(text)
	if err == nil {
		return at, nil
	}
	_, numberErr := decimal.Parse(text)
	switch {
	case numberErr == nil:
		return 0, err
	case errors.Is(err, instant.ErrTooEarly):
		return math.MinInt64, nil
	case errors.Is(err, instant.ErrTooLate):
		return math.MaxInt64, nil
	}
	return 0, err
}
