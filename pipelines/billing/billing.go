// Package billing turns a month's usage into the lines of statements.
package billing

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"tallyline/schemas/config"
	"tallyline/schemas/currency"
	"tallyline/schemas/decimal"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
	"tallyline/transforms/aggregate"
)

// Series is a tenant's use of a meter with some dimensions and a unit.
type Series struct{ Meter, Tenant, Dimensions, Unit string }

// lineKey tells the lines of a period apart. Of two prices with one when, only the first can apply.
type lineKey struct{ tenant, meter, unit, when string }

type priced struct {
	price *config.Price
	total *aggregate.Total
}

// Month gathers the usage of a period under its prices.
type Month struct {
	period string
	prices []config.Price
	// fallback is for usage that matches none of those. Then all of its meter's prices join them, in order.
	fallback []config.Price

	lines    map[lineKey]*priced
	units    map[int]map[string]bool // by price
	unpriced []string
}

// NewMonth returns a month without usage.
func NewMonth(period string, prices, fallback []config.Price) *Month {
	return &Month{period: period, prices: slices.Clone(prices), fallback: fallback, lines: map[lineKey]*priced{}, units: map[int]map[string]bool{}}
}

// Prices returns those that the month has.
func (m *Month) Prices() []config.Price { return m.prices }

// Bills reports whether a meter has any price.
func (m *Month) Bills(meter string) bool {
	return slices.ContainsFunc(m.prices, func(p config.Price) bool { return p.Meter == meter })
}

func (m *Month) match(prices []config.Price, s Series) int {
	var dimensions map[string]string
	return slices.IndexFunc(prices, func(p config.Price) bool {
		if p.Meter != s.Meter || cmp.Or(p.Tenant, s.Tenant) != s.Tenant || cmp.Or(p.Unit, s.Unit) != s.Unit || p.From > m.period {
			return false
		}
		if dimensions == nil && len(p.When) > 0 {
			_ = json.Unmarshal([]byte(s.Dimensions), &dimensions) // which the pipeline wrote
		}
		for name, value := range p.When {
			if dimensions[name] != value {
				return false
			}
		}
		return true
	})
}

// TotalOf returns the total of the line that a series belongs to, or nil if it has none.
func (m *Month) TotalOf(s Series, aggregation config.Aggregation) *aggregate.Total {
	index := m.match(m.prices, s)
	if index < 0 && !m.Bills(s.Meter) {
		return nil
	}
	if index < 0 && m.match(m.fallback, s) >= 0 {
		m.prices = append(m.prices, slices.DeleteFunc(slices.Clone(m.fallback), func(p config.Price) bool { return p.Meter != s.Meter })...)
		index = m.match(m.prices, s)
	}
	if index < 0 {
		m.unpriced = append(m.unpriced, strings.TrimSpace(fmt.Sprintf("%s of %s %s %s", s.Meter, s.Tenant, s.Dimensions, s.Unit)))
		return nil
	}
	if m.units[index] == nil {
		m.units[index] = map[string]bool{}
	}
	m.units[index][s.Unit] = true
	key := lineKey{s.Tenant, s.Meter, s.Unit, spellWhen(m.prices[index].When)}
	if m.lines[key] == nil {
		m.lines[key] = &priced{price: &m.prices[index], total: aggregate.NewTotal(aggregation)}
	}
	return m.lines[key].total
}

func spellWhen(when map[string]string) string {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(when)) {
		text = wire.AppendQuoted(append(wire.AppendQuoted(append(text, ','), name), ':'), when[name])
	}
	return "{" + strings.TrimPrefix(string(text), ",") + "}"
}

func (m *Month) faults() (err error) {
	if slices.Sort(m.unpriced); len(m.unpriced) > 0 {
		m.unpriced = slices.Compact(m.unpriced)
		err = fmt.Errorf("in %s, no price matches %d series of priced meters, such as %s; add one, if need be of 0", m.period, len(m.unpriced), m.unpriced[0])
	}
	for _, index := range slices.Sorted(maps.Keys(m.units)) {
		if len(m.units[index]) > 1 {
			err = errors.Join(err, fmt.Errorf("in %s, one price of %s would apply to the units %q; give each a price with its unit",
				m.period, m.prices[index].Meter, slices.Sorted(maps.Keys(m.units[index]))))
		}
	}
	return err
}

// Lines returns what the month comes to, less the lines that were billed for it before. Each total is
// rounded once, so lines and adjustments always add up to the rounded total.
func (m *Month) Lines(billed []tables.Line) ([]tables.Line, error) {
	if err := m.faults(); err != nil {
		return nil, err
	}
	sums := map[lineKey]*sum{}
	for key, line := range m.lines {
		quantity, price := line.total.Value(), line.price.Amount.Rat()
		if quantity == nil {
			return nil, fmt.Errorf("in %s, the sum of %s for %s has more than 20 digits", m.period, key.meter, key.tenant)
		}
		if line.price.Per != nil {
			price.Quo(price, line.price.Per.Rat())
		}
		digits, _ := currency.MinorDigits(line.price.Currency) // the config was validated
		sums[key] = &sum{quantity.Rat(), decimal.Round(new(big.Rat).Mul(quantity.Rat(), price), digits), price, line.price.Currency, false}
	}
	for _, line := range billed {
		key := lineKey{line.TenantID, line.Meter, line.Unit, line.Dimensions}
		if sums[key] == nil {
			sums[key] = &sum{new(big.Rat), new(big.Rat), ratOf(line.UnitPrice), line.Currency, true}
		}
		s := sums[key]
		s.billed = true
		s.quantity.Sub(s.quantity, ratOf(line.Quantity))
		s.amount.Sub(s.amount, ratOf(line.Amount))
	}
	var lines []tables.Line
	for key, s := range sums {
		line := tables.Line{TenantID: key.tenant, Meter: key.meter, Dimensions: key.when, Unit: key.unit, ForPeriod: m.period, Currency: s.currency}
		if line.Quantity, line.UnitPrice, line.Amount = numberOf(s.quantity), numberOf(s.price), numberOf(s.amount); line.Quantity == nil || line.UnitPrice == nil || line.Amount == nil {
			return nil, fmt.Errorf("in %s, the line of %s for %s has more than 20 digits", m.period, key.meter, key.tenant)
		}
		if !s.billed || s.quantity.Sign() != 0 || s.amount.Sign() != 0 {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

type sum struct {
	quantity, amount, price *big.Rat
	currency                string
	billed                  bool
}

func ratOf(number tables.Number) *big.Rat { return decimal.FromBytes(number[:]).Rat() }

func numberOf(n *big.Rat) tables.Number {
	d, err := decimal.Parse([]byte(decimal.Round(n, decimal.Scale).FloatString(decimal.Scale)))
	if err != nil {
		return nil
	}
	return tables.Number(d.AppendBytes(nil))
}
