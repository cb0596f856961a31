package compare

import (
	"bytes"
	"strings"

	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/transforms/aggregate"
)

// sides are the rows of a series and window.
type sides struct {
	fast, final side
	// recount is the final row under the stream's rules.
	recount side
	// expected is what the stream should have, if that is not the recount.
	expected side
	// unproven says that the stream had other rules, and that nobody knows what it should have under them.
	unproven bool
}

// shouldBe returns the row that a stream that lost nothing has.
func (s *sides) shouldBe() *side {
	if len(s.expected.reasons) > 0 {
		return &s.expected
	}
	return &s.recount
}

// agreeByChance reports whether equal values hide a loss, which has made up for, say, a late event.
func (s *sides) agreeByChance() bool {
	return !s.unproven && s.fast.events != s.shouldBe().events && !s.fast.hasValueOf(s.shouldBe())
}

// explain gives causes only if the fast row is exactly, in its value and its number of events, what
// was recomputed for it.
func (s *sides) explain() (cause, amounts string) {
	if s.unproven || !s.fast.equals(s.shouldBe()) {
		return tables.CauseUnexplained, "{" + amount(tables.CauseUnexplained, &s.fast, &s.final) + "}"
	}
	cause, amounts, found := strings.Cut(string(s.expected.reasons), " ")
	if s.recount.equals(&s.final) {
		return cause, amounts
	}
	last := amount(tables.CauseDefinition, &s.recount, &s.final) + "}"
	if !found {
		return tables.CauseDefinition, "{" + last
	}
	return cause + "," + tables.CauseDefinition, strings.TrimSuffix(amounts, "}") + "," + last
}

// differingEvents counts those that the sides do not meter alike. A changed definition may affect them all.
func (s *sides) differingEvents() int64 {
	n := max(s.final.events-s.fast.events, s.fast.events-s.final.events, s.expected.count, 1)
	if !s.recount.hasValueOf(&s.final) {
		n = max(n, s.recount.events, s.final.events)
	}
	return n
}

// amount spells, as a member of a JSON object, how much of a difference is due to a cause.
func amount(cause string, before, after *side) string {
	return `"` + cause + `":` + aggregate.Difference(before.result(), after.result())
}

// side is one row of a series and window. The zero value is no row.
type side struct {
	value   []byte // empty for NULL
	events  int64
	count   int64  // of an expected row, the events that differ; of both sides, the series
	reasons []byte // of an expected row: its cause and its amounts
}

func (s *side) hasValueOf(other *side) bool {
	return (s.events == 0) == (other.events == 0) && bytes.Equal(s.value, other.value)
}

func (s *side) equals(other *side) bool { return s.events == other.events && s.hasValueOf(other) }

// result is the value, zero if there is no row, or nil if a sum has overflowed.
func (s *side) result() *decimal.Decimal {
	switch {
	case s.events == 0:
		return new(decimal.Decimal)
	case len(s.value) == 0:
		return nil
	}
	return new(decimal.FromBytes(s.value))
}

// weight is the value where values add up over a day, else the number of events.
func (s *side) weight(additive bool) decimal.Sum {
	if additive && len(s.value) > 0 {
		return decimal.SumOf(decimal.FromBytes(s.value))
	}
	return decimal.SumOf(decimal.FromInt(s.events))
}
