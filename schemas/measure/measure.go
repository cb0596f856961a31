// Package measure declares each aggregation once: what it reads from an event, how events fold and
// merge, what they come to, and the same in SQL. All else asks this package, so a new aggregation
// is one file here and one line in the table below.
package measure

import (
	"slices"

	"tallyline/schemas/decimal"
)

// table lists the aggregations, in the order in which messages name them.
var table = []*Aggregation{
	&count,
	&sum,
	&minimum,
	&maximum,
	&average,
	&latest,
	&uniqueCount,
}

// All returns every aggregation.
func All() []*Aggregation { return slices.Clone(table) }

// Named returns the aggregation with a name, or nil.
func Named(name string) *Aggregation {
	for _, a := range table {
		if a.Name == name {
			return a
		}
	}
	return nil
}

// Names returns the names of the aggregations for which a condition holds.
func Names(holds func(*Aggregation) bool) []string {
	var names []string
	for _, a := range table {
		if holds(a) {
			names = append(names, a.Name)
		}
	}
	return names
}

// Any holds for every aggregation.
func Any(*Aggregation) bool { return true }

// Aggregation is how a meter turns events into one value. Merging is commutative and associative,
// so no order and no split of the events changes a result.
type Aggregation struct {
	// Name is what configs and stored rows call it.
	Name string
	// Instead, for one that reads nothing, is what a meter that gives it a value probably meant.
	Instead string

	reads input
	// fold turns an event's value into the number that it brings. Without it, that is the value.
	fold  func(value decimal.Decimal) decimal.Decimal
	merge merger
	// result turns the merged number of one or more events into their value. Without it, that is
	// the number.
	result func(number decimal.Decimal, events int64) decimal.Decimal
	sql    sqlForm
}

// input is what an aggregation reads from an event.
type input byte

const (
	nothing      input = iota
	number             // the valueProperty, as a decimal
	timedNumber        // that, and when the event occurred
	distinctText       // the valueProperty, as text; each distinct one is a member, whose number is 1
)

// merger says how the samples of two sets of events make one: add, or keep.
type merger struct {
	// prefers is nil for add, which is most common, and so costs no call.
	prefers func(a, b Sample) bool
}

// add sums the numbers.
var add merger

// keep takes one sample and drops the other. Of any two that differ it must prefer exactly one.
func keep(prefers func(a, b Sample) bool) merger { return merger{prefers} }

// ReadsValue reports whether a meter needs a valueProperty.
func (a *Aggregation) ReadsValue() bool { return a.reads != nothing }

// Numeric reports whether the value is read as a number.
func (a *Aggregation) Numeric() bool { return a.reads == number || a.reads == timedNumber }

// Timed reports whether an event's exact time matters, and not only its window.
func (a *Aggregation) Timed() bool { return a.reads == timedNumber }

// Distinct reports whether each distinct value counts once. The states of two windows or series
// then do not merge, and their members have to be counted anew.
func (a *Aggregation) Distinct() bool { return a.reads == distinctText }

// Sums reports whether the events' values are added, and so may overflow.
func (a *Aggregation) Sums() bool { return a.Numeric() && a.merge.prefers == nil }

// Additive reports whether the value of a range is the sum of its windows' values.
func (a *Aggregation) Additive() bool { return !a.ReadsValue() || a.Sums() && a.result == nil }

// StoresTotal reports whether a row's value is not its number, which the column total then holds.
func (a *Aggregation) StoresTotal() bool { return a.Numeric() && a.result != nil }
