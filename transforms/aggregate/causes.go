package aggregate

import (
	"math/big"
	"strings"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/event"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
)

// Class says whether an event counts in both fast and final numbers, and if not, why.
type Class byte

// Plain events count in both. Those of the other classes count in final numbers only or, with
// FastOnly added, in fast ones only.
const (
	Plain Class = iota
	Late
	Missed
	Duplicate
	Conflict
	Corrected
	FastOnly Class = 8

	classes = 16
)

var causeNames = [...]string{Late: "late", Missed: "missed", Duplicate: "duplicate", Conflict: "conflict", Corrected: "corrected"}

// classSet has a bit for each class.
type classSet uint16

const (
	finalClasses classSet = 1<<FastOnly - 1
	fastClasses           = ^finalClasses | 1<<Plain
)

// exceptions are the events of a series that are not plain.
type exceptions struct {
	byClass [FastOnly + Corrected + 1]accumulator
	members []classSet // for UNIQUE_COUNT, of each value that no plain event had
}

// over recomputes the series from the events of some classes, which include the plain ones.
func (x *exceptions) over(k kind, set classSet, plain *accumulator) accumulator {
	all := *plain
	for class := range x.byClass {
		if set>>class&1 == 1 {
			all.merge(k, &x.byClass[class])
		}
	}
	for _, had := range x.members {
		if had&set != 0 {
			all.number = all.number.Add(oneMember)
		}
	}
	return all
}

// addExplained makes the final row, and one with what a stream should have. It goes from that to the
// final value one cause at a time, so for any aggregation the amounts add up to the difference.
func (r *rowMaker) addExplained(series []byte, plain *accumulator, x *exceptions) {
	m, tenant, unit, dimensions := r.describe(series)
	set := fastClasses
	step := x.over(m.kind, set, plain)
	row := tables.Expected{
		RunID: r.runID, Meter: m.Slug, Day: r.day, WindowStart: tables.MicrosOf(r.window), TenantID: tenant, Dimensions: dimensions, Unit: unit, Events: step.events,
	}
	if step.events > 0 {
		row.Value = r.number(step.value(m.kind))
	}
	var causes []string
	var differing int64
	amounts := []byte{'{'}
	for cause := Late; cause <= Corrected; cause++ {
		set ^= 1<<cause | 1<<(FastOnly+cause)
		if x.byClass[cause].events+x.byClass[FastOnly+cause].events == 0 {
			continue
		}
		before := step
		step = x.over(m.kind, set, plain)
		if amount := Difference(before.result(m.kind), step.result(m.kind)); amount != `"0"` || step.events != before.events {
			// An amended event is in both classes of its cause.
			causes = append(causes, causeNames[cause])
			differing = differing + max(x.byClass[cause].events, x.byClass[FastOnly+cause].events)
			amounts = append(append(append(wire.AppendQuoted(amounts, causeNames[cause]), ':'), amount...), ',')
		}
	}
	if len(causes) > 0 {
		amounts[len(amounts)-1] = '}'
		row.Cause = strings.Join(causes, ",")
		row.Amounts = r.keep(amounts)
		row.Differing = &differing
		r.rows.Expected = append(r.rows.Expected, row)
	}
	if step.events > 0 {
		r.addUsage(series, &step)
	}
}

// result is the value, zero if there are no events, or nil if a sum has overflowed.
func (a *accumulator) result(k kind) *decimal.Decimal {
	if a.events == 0 {
		return new(decimal.Decimal)
	}
	if value, ok := a.value(k); ok {
		return &value
	}
	return nil
}

// Difference spells after less before as a JSON string, or as null if either is unknown.
func Difference(before, after *decimal.Decimal) string {
	if before == nil || after == nil {
		return "null"
	}
	return `"` + decimal.Format(new(big.Int).Sub(after.Units(), before.Units()), decimal.Scale) + `"`
}

// Total aggregates a meter's readings over any stretch of time, by the pipeline's own arithmetic.
type Total struct {
	kind    kind
	all     accumulator
	members map[string]bool
}

// NewTotal returns an empty total.
func NewTotal(aggregation config.Aggregation) *Total {
	return &Total{kind: kindByName[aggregation], members: map[string]bool{}}
}

// Add takes a measured reading of an event.
func (t *Total) Add(e *event.Event, reading *event.Reading) {
	var number decimal.Decimal
	if t.kind.numeric() {
		number = decimal.FromBytes(reading.Value)
	}
	t.Merge(number, 1, e.Occurred)
	if t.kind == unique {
		t.AddMember(string(reading.Value))
	}
}

// Merge takes what some events come to: for AVG their sum, and for LATEST also when that occurred.
func (t *Total) Merge(number decimal.Decimal, events, at int64) {
	if t.kind == unique {
		number = decimal.Decimal{}
	}
	t.all.merge(t.kind, &accumulator{events: events, number: decimal.SumOf(number), at: at})
}

// AddMember takes a value of a UNIQUE_COUNT.
func (t *Total) AddMember(member string) {
	if !t.members[member] {
		t.members[member], t.all.number = true, t.all.number.Add(oneMember)
	}
}

// Value returns the result, zero if there are no events, or nil if a sum has overflowed.
func (t *Total) Value() *decimal.Decimal { return t.all.result(t.kind) }

// Events returns the number of events behind the value.
func (t *Total) Events() int64 { return t.all.events }
