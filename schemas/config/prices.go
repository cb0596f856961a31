package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/currency"
	"tallyline/schemas/decimal"
)

// Price is what a quantity of a meter costs. The first that matches applies. Closed periods store it as JSON.
type Price struct {
	// Meter is the slug of the meter. Required.
	Meter string `yaml:"meter" json:"meter"`
	// Tenant limits the price to one tenant.
	Tenant string `yaml:"tenant" json:"tenant,omitempty"`
	// When limits the price to series with these `groupBy` values.
	When map[string]string `yaml:"when" json:"when,omitempty"`
	// Unit limits the price to one unit.
	Unit string `yaml:"unit" json:"unit,omitempty"`
	// From limits the price to this month, such as `2026-04`, and later ones.
	From string `yaml:"from" json:"from,omitempty"`
	// Amount is the price of `per` units. Required.
	Amount *Number `yaml:"amount" json:"amount"`
	// Per is the number of units that `amount` buys. The default is 1.
	Per *Number `yaml:"per" json:"per,omitempty"`
	// Currency is an ISO 4217 code. Required.
	Currency string `yaml:"currency" json:"currency"`
}

func (v *validator) prices(c *Config) {
	for i, price := range c.Prices {
		place := fmt.Sprint("prices.", i)
		meter := slices.Index(c.Slugs(), price.Meter)
		v.require(meter >= 0, place, "the price is for %q, which is not a meter", price.Meter)
		v.require(price.Amount != nil && price.Currency != "", place, "a price needs an amount and a currency")
		_, known := currency.MinorDigits(price.Currency)
		v.require(known || price.Currency == "", place+".currency",
			"%q is not a currency's ISO 4217 code, such as USD", price.Currency)
		v.require(price.Per == nil || price.Per.Compare(decimal.Decimal{}) > 0, place+".per", "per must be above zero")
		_, err := time.Parse(calendar.PeriodLayout, price.From)
		v.require(err == nil || price.From == "", place+".from",
			"from is a month, such as 2026-04, and not %q", price.From)
		for _, name := range slices.Sorted(maps.Keys(price.When)) {
			v.require(meter < 0 || c.Meters[meter].GroupBy[name] != nil, place+".when",
				"meter %q has no groupBy key %q to price by", price.Meter, name)
		}
		v.reachable(c.Prices, i)
	}
}

// reachable refuses a price whose usage an earlier one takes whole. Several earlier ones cannot do
// that between them, since there can always be another tenant, unit or value.
func (v *validator) reachable(prices []Price, index int) {
	first := slices.IndexFunc(prices[:index], func(earlier Price) bool { return earlier.covers(&prices[index]) })
	if first < 0 {
		return
	}
	advice := "the first match applies, so list this one before it"
	if prices[index].covers(&prices[first]) {
		advice = "remove one, or tell them apart by tenant, when, unit or from"
	}
	line := lineOf(v.root, []string{"prices", strconv.Itoa(first)})
	v.require(false, fmt.Sprint("prices.", index),
		"this price of %q can never match, because the one on line %d takes all its usage; %s",
		prices[index].Meter, line, advice)
}

// covers reports whether p matches all the usage that other does.
func (p *Price) covers(other *Price) bool {
	for name, wanted := range p.When {
		value, named := other.When[name]
		if !named || value != wanted {
			return false
		}
	}
	return p.Meter == other.Meter && p.From <= other.From &&
		(p.Tenant == "" || p.Tenant == other.Tenant) &&
		(p.Unit == "" || p.Unit == other.Unit)
}
