// Package pricing turns a month's usage into the lines of statements.
package pricing

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"tallyline/io/warehouse"
	"tallyline/schemas/config"
	"tallyline/schemas/currency"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/transforms/aggregate"
)

// Terms are the prices of a period.
type Terms struct {
	Period string
	Prices []config.Price
	// Today, for a closed period, has the prices for usage that its own do not fit. Those then join its own.
	Today []config.Price
}

// Bill returns what a period comes to, less what was billed for it before, and the prices that it has
// now. It takes the final numbers of the windows that meet a condition in SQL, under the given definitions.
func Bill(ctx context.Context, reader warehouse.Reader, terms Terms, windows string, definitions []string) ([]tables.Line, []config.Price, error) {
	billed, err := Billed(ctx, reader, "for_period = '"+terms.Period+"'")
	for err == nil {
		m := &month{Terms: terms, lines: map[lineKey]*priced{}, samples: map[string]series{}}
		m.Prices = slices.Clone(m.Prices)
		if err = m.read(ctx, reader, windows, definitions); err != nil {
			break
		}
		terms.Prices = m.withNewUnits(billed)
		if len(terms.Prices) == len(m.Prices) {
			lines, err := m.less(billed)
			return lines, m.Prices, err
		}
	}
	return nil, nil, err
}

// series is a tenant's use of a meter with some dimensions and a unit.
type series struct{ meter, tenant, dimensions, unit string }

// lineKey tells the lines of a period apart. Of two prices with one when, only the first can apply.
type lineKey struct{ tenant, meter, unit, when string }

type priced struct {
	price int // an index
	total *aggregate.Total
}

// month gathers the usage of a period under its prices.
type month struct {
	Terms
	lines    map[lineKey]*priced
	unpriced []string
	samples  map[string]series // one of each meter

	dimensions string // of the last series that was looked into
	values     map[string]string
}

// less returns what the month comes to, less some lines. Each total is
// rounded once, so lines and adjustments always add up to the rounded total.
func (m *month) less(billed []tables.Line) ([]tables.Line, error) {
	if err := m.faults(billed); err != nil {
		return nil, err
	}
	sums := map[lineKey]*sum{}
	for key, line := range m.lines {
		terms := &m.Prices[line.price]
		quantity := line.total.Value()
		price := terms.Amount.Rat()
		per := big.NewRat(1, 1)
		if quantity == nil {
			return nil, fmt.Errorf("in %s, the sum of %s for %s has more than 20 digits", m.Period, key.meter, key.tenant)
		}
		if terms.Per != nil {
			per = terms.Per.Rat()
		}
		amount := new(big.Rat).Mul(quantity.Rat(), price)
		amount.Quo(amount, per)
		digits, _ := currency.MinorDigits(terms.Currency) // the config was validated
		sums[key] = &sum{quantity.Rat(), decimal.Round(amount, digits), price, per, terms.Currency, false}
	}
	for _, line := range billed {
		key := lineKey{line.TenantID, line.Meter, line.Unit, line.Dimensions}
		if sums[key] == nil {
			sums[key] = &sum{new(big.Rat), new(big.Rat), ratOf(line.UnitPrice), ratOf(line.Per), line.Currency, true}
		}
		s := sums[key]
		s.billed = true
		s.quantity.Sub(s.quantity, ratOf(line.Quantity))
		s.amount.Sub(s.amount, ratOf(line.Amount))
	}
	var lines []tables.Line
	for key, s := range sums {
		line := tables.Line{TenantID: key.tenant, Meter: key.meter, Dimensions: key.when, Unit: key.unit, ForPeriod: m.Period, Currency: s.currency}
		line.UnitPrice = numberOf(s.price)
		line.Per = numberOf(s.per)
		line.Quantity = numberOf(s.quantity)
		line.Amount = numberOf(s.amount)
		if line.Quantity == nil || line.Amount == nil {
			return nil, fmt.Errorf("in %s, the line of %s for %s has more than 20 digits", m.Period, key.meter, key.tenant)
		}
		if !s.billed || s.quantity.Sign() != 0 || s.amount.Sign() != 0 {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

type sum struct {
	quantity, amount, price, per *big.Rat
	currency                     string
	billed                       bool
}

func ratOf(number tables.Number) *big.Rat { return decimal.FromBytes(number[:]).Rat() }

func numberOf(n *big.Rat) tables.Number {
	d, err := decimal.Parse([]byte(decimal.Round(n, decimal.Scale).FloatString(decimal.Scale)))
	if err != nil {
		return nil
	}
	return tables.Number(d.AppendBytes(nil))
}
