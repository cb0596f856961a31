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
	"tallyline/schemas/measure"
	"tallyline/schemas/tables"
)

// Terms are the prices of a period.
type Terms struct {
	Period string
	Prices []config.Price
	// Today has the config's prices, if the period is closed. They apply to usage that none of the
	// period's own match, and are then kept with those.
	Today []config.Price
}

// Bill returns what a period comes to, less what was billed for it before, and the prices that it has
// now. It takes the final numbers of the windows that meet a condition in SQL, under the given definitions.
func Bill(
	ctx context.Context, reader warehouse.Reader, terms Terms, windows string, definitions []string,
) ([]tables.Line, []config.Price, error) {
	billed, err := Billed(ctx, reader, "for_period = '"+terms.Period+"'")
	if err != nil {
		return nil, nil, err
	}
	// Usage in a new unit brings in prices, and the month is then read again under those.
	for {
		m := &month{Terms: terms, lines: map[lineKey]*priced{}, samples: map[string]series{}}
		m.Prices = slices.Clone(m.Prices)
		if err := m.read(ctx, reader, windows, definitions); err != nil {
			return nil, nil, err
		}
		terms.Prices = m.withNewUnits(billed)
		if len(terms.Prices) == len(m.Prices) {
			lines, err := m.unbilled(billed)
			return lines, m.Prices, err
		}
	}
}

// series is a tenant's use of a meter with some dimensions and a unit.
type series struct{ meter, tenant, dimensions, unit string }

// lineKey tells the lines of a period apart. Of two prices with one when, only the first can apply.
type lineKey struct{ tenant, meter, unit, when string }

type priced struct {
	price int // an index into Prices
	total *measure.Total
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

// unbilled returns what the month comes to, less the lines that were billed for it. Each total is
// rounded once, so lines and adjustments always add up to the rounded total.
func (m *month) unbilled(billed []tables.Line) ([]tables.Line, error) {
	if err := m.faults(billed); err != nil {
		return nil, err
	}
	charges := map[lineKey]*charge{}
	for key, line := range m.lines {
		quantity := line.total.Value()
		if quantity == nil {
			return nil, m.errTooLarge("sum", key)
		}
		charges[key] = newCharge(quantity.Rat(), &m.Prices[line.price])
	}
	for _, line := range billed {
		key := lineKey{line.TenantID, line.Meter, line.Unit, line.Dimensions}
		if charges[key] == nil { // Its usage is gone.
			charges[key] = &charge{price: ratOf(line.UnitPrice), per: ratOf(line.Per), currency: line.Currency}
		}
		charges[key].deduct(line)
	}
	var lines []tables.Line
	for key, c := range charges {
		line := tables.Line{
			TenantID:   key.tenant,
			Meter:      key.meter,
			Dimensions: key.when,
			Unit:       key.unit,
			ForPeriod:  m.Period,
			Quantity:   numberOf(&c.quantity),
			UnitPrice:  numberOf(c.price),
			Per:        numberOf(c.per),
			Amount:     numberOf(&c.amount),
			Currency:   c.currency,
		}
		if line.Quantity == nil || line.Amount == nil {
			return nil, m.errTooLarge("line", key)
		}
		if !c.billed || c.quantity.Sign() != 0 || c.amount.Sign() != 0 {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

func (m *month) errTooLarge(what string, key lineKey) error {
	return fmt.Errorf("in %s, the %s of %s for %s has more than 20 digits", m.Period, what, key.meter, key.tenant)
}

// charge is what is left to bill on one line.
type charge struct {
	quantity, amount big.Rat
	price, per       *big.Rat
	currency         string
	billed           bool // in part or whole, by an earlier close
}

// newCharge prices a quantity, and rounds to the currency's minor unit.
func newCharge(quantity *big.Rat, price *config.Price) *charge {
	c := &charge{price: price.Amount.Rat(), per: big.NewRat(1, 1), currency: price.Currency}
	if price.Per != nil {
		c.per = price.Per.Rat()
	}
	exact := new(big.Rat).Mul(quantity, c.price)
	exact.Quo(exact, c.per)
	digits, _ := currency.MinorDigits(price.Currency) // the config was validated
	c.quantity.Set(quantity)
	c.amount.Set(decimal.Round(exact, digits))
	return c
}

func (c *charge) deduct(line tables.Line) {
	c.billed = true
	c.quantity.Sub(&c.quantity, ratOf(line.Quantity))
	c.amount.Sub(&c.amount, ratOf(line.Amount))
}

func ratOf(number tables.Number) *big.Rat { return decimal.FromBytes(number[:]).Rat() }

// numberOf returns nil for a number of more than 20 digits.
func numberOf(n *big.Rat) tables.Number {
	d, err := decimal.Parse([]byte(decimal.Round(n, decimal.Scale).FloatString(decimal.Scale)))
	if err != nil {
		return nil
	}
	return tables.Number(d.AppendBytes(nil))
}
