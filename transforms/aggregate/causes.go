package aggregate

import (
	"math/big"
	"strings"

	"tallyline/schemas/decimal"
	"tallyline/schemas/measure"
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

var causeNames = [...]string{
	Late:      "late",
	Missed:    "missed",
	Duplicate: "duplicate",
	Conflict:  "conflict",
	Corrected: "corrected",
}

// classSet has a bit for each class.
type classSet uint16

const (
	finalClasses classSet = 1<<FastOnly - 1
	fastClasses           = ^finalClasses | 1<<Plain
)

// exceptions are the events of a series that are not plain.
type exceptions struct {
	byClass [FastOnly + Corrected + 1]measure.State
	members []classSet // for each distinct value that no plain event had, the classes that had it
}

// over recomputes the series from the events of some classes, which include the plain ones.
func (x *exceptions) over(a *measure.Aggregation, set classSet, plain *measure.State) measure.State {
	all := *plain
	for class := range x.byClass {
		if set>>class&1 == 1 {
			a.Merge(&all, &x.byClass[class])
		}
	}
	for _, had := range x.members {
		if had&set != 0 {
			all.CountMember()
		}
	}
	return all
}

// addExplained makes the final row, and one with what a stream should have. It goes from that to the
// final value one cause at a time, so for any aggregation the amounts add up to the difference.
func (r *rowMaker) addExplained(series []byte, plain *measure.State, x *exceptions) {
	m, tenant, unit, dimensions := r.describe(series)
	a := m.aggregation
	set := fastClasses
	state := x.over(a, set, plain)
	row := tables.Expected{
		RunID:       r.runID,
		Meter:       m.Slug,
		Day:         r.day,
		WindowStart: tables.MicrosOf(r.window),
		TenantID:    tenant,
		Dimensions:  dimensions,
		Unit:        unit,
		Events:      state.Events,
	}
	if state.Events > 0 {
		row.Value = r.number(a.Result(&state))
	}
	var causes []string
	var differing int64
	amounts := []byte{'{'}
	for cause := Late; cause <= Corrected; cause++ {
		set ^= 1<<cause | 1<<(FastOnly+cause)
		// An amended event is in both classes of its cause.
		events := max(x.byClass[cause].Events, x.byClass[FastOnly+cause].Events)
		if events == 0 {
			continue
		}
		before := state
		state = x.over(a, set, plain)
		amount := Difference(a.Value(&before), a.Value(&state))
		if amount == `"0"` && state.Events == before.Events {
			continue
		}
		causes = append(causes, causeNames[cause])
		differing += events
		amounts = append(wire.AppendQuoted(amounts, causeNames[cause]), ':')
		amounts = append(append(amounts, amount...), ',')
	}
	if len(causes) > 0 {
		amounts[len(amounts)-1] = '}'
		row.Cause = strings.Join(causes, ",")
		row.Amounts = r.keep(amounts)
		row.Differing = &differing
		r.rows.Expected = append(r.rows.Expected, row)
	}
	if state.Events > 0 {
		r.addUsage(series, &state)
	}
}

// Difference spells after less before as a JSON string, or as null if either is unknown.
func Difference(before, after *decimal.Decimal) string {
	if before == nil || after == nil {
		return "null"
	}
	return `"` + decimal.Format(new(big.Int).Sub(after.Units(), before.Units()), decimal.Scale) + `"`
}
