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
	"tallyline/schemas/measure"
	"tallyline/schemas/tables"
	"tallyline/schemas/wire"
)

// match returns the index of the first price that applies to a series, or -1.
func (m *month) match(prices []config.Price, s series) int {
	return slices.IndexFunc(prices, func(p config.Price) bool {
		if p.Meter != s.meter || p.From > m.Period {
			return false
		}
		if p.Tenant != "" && p.Tenant != s.tenant || p.Unit != "" && p.Unit != s.unit {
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
		m.dimensions = s.dimensions
		m.values = nil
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
func (m *month) totalOf(s series, aggregation *measure.Aggregation) *measure.Total {
	if !slices.ContainsFunc(m.Prices, func(p config.Price) bool { return p.Meter == s.meter }) {
		return nil
	}
	m.samples[s.meter] = s
	index := m.match(m.Prices, s)
	if index < 0 && m.match(m.Today, s) >= 0 {
		for _, p := range m.Today {
			if p.Meter == s.meter && m.keyLacking(p, s) == "" {
				m.Prices = append(m.Prices, p)
			}
		}
		index = m.match(m.Prices, s)
	}
	if index < 0 {
		name := fmt.Sprintf("%s of %s %s %s", s.meter, s.tenant, s.dimensions, s.unit)
		m.unpriced = append(m.unpriced, strings.TrimSpace(name))
		return nil
	}
	key := lineKey{s.tenant, s.meter, s.unit, spellWhen(m.Prices[index].When)}
	if m.lines[key] == nil {
		m.lines[key] = &priced{price: index, total: aggregation.NewTotal()}
	}
	return m.lines[key].total
}

// spellWhen spells a price's when as a line's dimensions: JSON with sorted keys.
func spellWhen(when map[string]string) string {
	var text []byte
	for _, name := range slices.Sorted(maps.Keys(when)) {
		text = wire.AppendQuoted(append(text, ','), name)
		text = wire.AppendQuoted(append(text, ':'), when[name])
	}
	return "{" + strings.TrimPrefix(string(text), ",") + "}"
}

// newUnits returns, for each price, the units that match it but that it must not apply to. A price that
// names no unit is for a single unit: the one that it has billed, or else any that its meter has billed.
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
		i := m.match(m.Prices, series{line.Meter, line.TenantID, line.Dimensions, line.Unit})
		if i >= 0 && m.Prices[i].Unit == "" {
			own[i] = add(own[i], line.Unit)
			ofMeter[line.Meter] = add(ofMeter[line.Meter], line.Unit)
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
			isForNewUnit := today.Unit != "" && slices.Contains(units, today.Unit)
			if !isForNewUnit || m.keyLacking(today, m.samples[today.Meter]) != "" {
				continue
			}
			price, overlaps := narrow(today, m.Prices[i])
			listed := slices.ContainsFunc(prices, func(p config.Price) bool { return sameUsage(p, price) })
			if overlaps && !listed {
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
	return a.Meter == b.Meter && a.Tenant == b.Tenant && a.Unit == b.Unit && a.From == b.From &&
		maps.Equal(a.When, b.When)
}

// faults returns the reasons why the month's prices would give a wrong bill.
func (m *month) faults(billed []tables.Line) error {
	for _, p := range m.Prices {
		// Without the key, the price's usage would fall to another price.
		if key := m.keyLacking(p, m.samples[p.Meter]); key != "" {
			return fmt.Errorf("%s has a price of %s by %s, but was computed without that groupBy key; "+
				"give the meter that key, and run backfill --period %[1]s --restate", m.Period, p.Meter, key)
		}
	}
	var faults []error
	slices.Sort(m.unpriced)
	unpriced := slices.Compact(m.unpriced)
	if len(unpriced) > 0 {
		faults = append(faults, fmt.Errorf("in %s, no price matches %d series of priced meters, such as %s; "+
			"add one, if need be of 0, and its meter if that was retired", m.Period, len(unpriced), unpriced[0]))
	}
	for i, units := range m.newUnits(billed) {
		switch meter := m.Prices[i].Meter; {
		case len(units) == 0:
		case m.Today == nil:
			faults = append(faults, fmt.Errorf("in %s, one price of %s would apply to the units %q; "+
				"give each a price with its unit", m.Period, meter, units))
		default:
			faults = append(faults, fmt.Errorf("%s closed with a price of %s that is not for the units %q; "+
				"give each a price with its unit that holds for %[1]s, or amend their events", m.Period, meter, units))
		}
	}
	return errors.Join(faults...)
}
