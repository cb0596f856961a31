package pricing

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tallyline/schemas/config"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
	"tallyline/transforms/aggregate"
)

func (m *month) match(prices []config.Price, s series) int {
	return slices.IndexFunc(prices, func(p config.Price) bool {
		if p.Meter != s.meter || cmp.Or(p.Tenant, s.tenant) != s.tenant || cmp.Or(p.Unit, s.unit) != s.unit || p.From > m.Period {
			return false
		}
		for name, wanted := range p.When {
			if value, grouped := m.valuesOf(s)[name]; !grouped || value != wanted {
				return false
			}
		}
		return true
	})
}

// valuesOf remembers the last series' dimensions, which each price with a when asks for.
func (m *month) valuesOf(s series) map[string]string {
	if s.dimensions != m.dimensions {
		m.dimensions, m.values = s.dimensions, nil
		_ = json.Unmarshal([]byte(s.dimensions), &m.values) // which the pipeline wrote
	}
	return m.values
}

// keyLacking returns a key that a price of the series' meter goes by, but that the meter did not group by.
func (m *month) keyLacking(p config.Price, s series) string {
	for name := range p.When {
		if _, grouped := m.valuesOf(s)[name]; !grouped && p.Meter == s.meter && p.From <= m.Period {
			return name
		}
	}
	return ""
}

// totalOf returns the total of the line that a series belongs to, or nil if it has none.
func (m *month) totalOf(s series, aggregation config.Aggregation) *aggregate.Total {
	if !slices.ContainsFunc(m.Prices, func(p config.Price) bool { return p.Meter == s.meter }) {
		return nil
	}
	m.samples[s.meter] = s
	index := m.match(m.Prices, s)
	if index < 0 && m.match(m.Today, s) >= 0 {
		m.Prices = append(m.Prices, slices.DeleteFunc(slices.Clone(m.Today), func(p config.Price) bool { return p.Meter != s.meter || m.keyLacking(p, s) != "" })...)
		index = m.match(m.Prices, s)
	}
	if index < 0 {
		m.unpriced = append(m.unpriced, strings.TrimSpace(fmt.Sprintf("%s of %s %s %s", s.meter, s.tenant, s.dimensions, s.unit)))
		return nil
	}
	key := lineKey{s.tenant, s.meter, s.unit, spellWhen(m.Prices[index].When)}
	if m.lines[key] == nil {
		m.lines[key] = &priced{price: index, total: aggregate.NewTotal(aggregation)}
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

// newUnits returns, for each price, the units that it must not apply to. One that names no unit is for
// a single one: that which it has billed, or else any that its meter has.
func (m *month) newUnits(billed []tables.Line) [][]string {
	own := make([][]string, len(m.Prices))
	ofMeter := map[string][]string{}
	used := make([][]string, len(m.Prices))
	add := func(units []string, unit string) []string {
		if slices.Contains(units, unit) {
			return units
		}
		return append(units, unit)
	}
	for _, line := range billed {
		if i := m.match(m.Prices, series{line.Meter, line.TenantID, line.Dimensions, line.Unit}); i >= 0 && m.Prices[i].Unit == "" {
			own[i], ofMeter[line.Meter] = add(own[i], line.Unit), add(ofMeter[line.Meter], line.Unit)
		}
	}
	for key, line := range m.lines {
		if m.Prices[line.price].Unit == "" && !slices.Contains(own[line.price], key.unit) {
			used[line.price] = add(used[line.price], key.unit)
		}
	}
	for i, units := range used {
		known := ofMeter[m.Prices[i].Meter]
		slices.Sort(units)
		if len(own[i]) == 0 && len(units) == 1 && (len(known) == 0 || slices.Contains(known, units[0])) {
			used[i] = nil
		}
	}
	return used
}

// withNewUnits returns the prices of a closed month. Before one that would apply to a new unit go today's
// prices for that, narrowed to the usage that it takes.
func (m *month) withNewUnits(billed []tables.Line) (prices []config.Price) {
	for i, units := range m.newUnits(billed) {
		for _, today := range m.Today {
			if today.Unit == "" || !slices.Contains(units, today.Unit) || m.keyLacking(today, m.samples[today.Meter]) != "" {
				continue
			}
			if price, ok := narrow(today, m.Prices[i]); ok && !slices.ContainsFunc(prices, func(p config.Price) bool { return sameUsage(p, price) }) {
				prices = append(prices, price)
			}
		}
		prices = append(prices, m.Prices[i])
	}
	return prices
}

// narrow returns a price for the usage that it shares with another, and whether there is any.
func narrow(p, to config.Price) (_ config.Price, ok bool) {
	ok = p.Meter == to.Meter && (p.Tenant == "" || to.Tenant == "" || p.Tenant == to.Tenant)
	when := map[string]string{}
	maps.Copy(when, to.When)
	for name, value := range p.When {
		theirs, named := when[name]
		ok = ok && (!named || theirs == value)
		when[name] = value
	}
	p.Tenant = cmp.Or(p.Tenant, to.Tenant)
	p.When = when
	return p, ok
}

func sameUsage(a, b config.Price) bool {
	return a.Meter == b.Meter && a.Tenant == b.Tenant && a.Unit == b.Unit && a.From == b.From && maps.Equal(a.When, b.When)
}

func (m *month) faults(billed []tables.Line) (err error) {
	for _, p := range m.Prices {
		if key := m.keyLacking(p, m.samples[p.Meter]); key != "" { // whose usage would fall to another price
			return fmt.Errorf("%s has a price of %s by %s, but was computed without that groupBy key; give the meter that key, and run backfill --period %[1]s --restate",
				m.Period, p.Meter, key)
		}
	}
	slices.Sort(m.unpriced)
	if len(m.unpriced) > 0 {
		m.unpriced = slices.Compact(m.unpriced)
		err = errors.Join(err, fmt.Errorf("in %s, no price matches %d series of priced meters, such as %s; add one, if need be of 0, and its meter if that was retired",
			m.Period, len(m.unpriced), m.unpriced[0]))
	}
	for i, units := range m.newUnits(billed) {
		switch meter := m.Prices[i].Meter; {
		case len(units) == 0:
		case m.Today == nil:
			err = errors.Join(err, fmt.Errorf("in %s, one price of %s would apply to the units %q; give each a price with its unit", m.Period, meter, units))
		default:
			err = errors.Join(err, fmt.Errorf("%s closed with a price of %s that is not for the units %q; give each a price with its unit that holds for %[1]s, or amend their events",
				m.Period, meter, units))
		}
	}
	return err
}
