package query

import (
	"cmp"
	"slices"

	"tallyline/schemas/config"
	"tallyline/schemas/decimal"
)

// partial is what some rows of a meter come to. Those of separate windows or series merge exactly,
// except for UNIQUE_COUNT.
type partial struct {
	events int64
	number decimal.Sum // for AVG, the sum
	at     int64       // for LATEST
}

func (p *partial) merge(how config.Aggregation, other *partial) {
	switch {
	case how == config.Count || other.events == 0:
	case how == config.Sum || how == config.Avg:
		p.number = p.number.Add(other.number)
	case p.events == 0,
		how == config.Min && other.number.Compare(p.number) < 0,
		how == config.Max && other.number.Compare(p.number) > 0,
		how == config.Latest && cmp.Or(cmp.Compare(other.at, p.at), other.number.Compare(p.number)) > 0:
		p.number, p.at = other.number, other.at
	}
	p.events += other.events
}

// amount is a partial, and what is known of its rows.
type amount struct {
	partial
	// unknown says that a sum overflowed, or that a row has another aggregation than the meter has now.
	unknown bool
	source  Source
}

func (a *amount) add(how config.Aggregation, other *amount) {
	a.merge(how, &other.partial)
	a.unknown, a.source = a.unknown || other.unknown, a.source.and(other.source)
}

// value is zero for no events.
func (a *amount) value(how config.Aggregation) (_ decimal.Decimal, known bool) {
	if how == config.Count {
		return decimal.FromInt(a.events), !a.unknown
	}
	number, fits := a.number.Decimal()
	if how == config.Avg && fits && a.events > 0 {
		number = number.Div(a.events)
	}
	return number, fits && !a.unknown
}

func (a *amount) reading(how config.Aggregation) Reading {
	r := Reading{Events: a.events, Source: a.source}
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
func compareAmounts(how config.Aggregation, a, b *amount) int {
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

func byRank(how config.Aggregation) func(a, b total) int {
	return func(a, b total) int {
		return cmp.Or(cmp.Compare(a.unit, b.unit), compareAmounts(how, &a.amount, &b.amount), compareKeys(a.keys, b.keys))
	}
}
