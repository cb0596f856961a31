package query

import (
	"cmp"
	"slices"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
	"tallyline/schemas/measure"
)

// amount is what some rows of a meter come to, and what is known of them.
type amount struct {
	measure.State
	// unknown says that a sum overflowed, or that a row has another aggregation than the meter has now.
	unknown bool
	source  Source
}

// add is exact unless the aggregation is Distinct.
func (a *amount) add(how *measure.Aggregation, other *amount) {
	how.Merge(&a.State, &other.State)
	a.unknown = a.unknown || other.unknown
	a.source = a.source.and(other.source)
}

// value is zero for no events.
func (a *amount) value(how *measure.Aggregation) (_ decimal.Decimal, known bool) {
	value, fits := how.Result(&a.State)
	return value, fits && !a.unknown
}

func (a *amount) reading(how *measure.Aggregation) Reading {
	r := Reading{Events: a.Events, Source: a.source}
	if value, known := a.value(how); known {
		r.Value = &config.Number{Decimal: value}
	}
	return r
}

// total is the amount of one bucket, group and unit.
type total struct {
	bucket int
	keys   []string // empty for a missing value
	unit   string
	amount
}

// compareKeys puts missing values last.
func compareKeys(a, b []string) int {
	return slices.CompareFunc(a, b, func(a, b string) int {
		if a == "" || b == "" {
			return cmp.Compare(b, a)
		}
		return cmp.Compare(a, b)
	})
}

func byPlace(a, b total) int {
	return cmp.Or(cmp.Compare(a.bucket, b.bucket), compareKeys(a.keys, b.keys), cmp.Compare(a.unit, b.unit))
}

// compareAmounts puts those without a value first, since they may be the largest, and then the largest.
func compareAmounts(how *measure.Aggregation, a, b *amount) int {
	x, xKnown := a.value(how)
	y, yKnown := b.value(how)
	switch {
	case xKnown && yKnown:
		return y.Compare(x)
	case xKnown:
		return 1
	case yKnown:
		return -1
	}
	return 0
}

func byRank(how *measure.Aggregation) func(a, b total) int {
	return func(a, b total) int {
		return cmp.Or(
			cmp.Compare(a.unit, b.unit),
			compareAmounts(how, &a.amount, &b.amount),
			compareKeys(a.keys, b.keys),
		)
	}
}
