package config

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/currency"
	"tallyline/schemas/decimal"
)

// Price is what a quantity of a meter costs. The first that matches applies. Closed periods store it as JSON.
type Price struct {
	Meter    string            `yaml:"meter" json:"meter"`
	Tenant   string            `yaml:"tenant" json:"tenant,omitempty"`
	When     map[string]string `yaml:"when" json:"when,omitempty"`
	Unit     string            `yaml:"unit" json:"unit,omitempty"`
	From     string            `yaml:"from" json:"from,omitempty"`
	Amount   *Number           `yaml:"amount" json:"amount"`
	Per      *Number           `yaml:"per" json:"per,omitempty"`
	Currency string            `yaml:"currency" json:"currency"`
}

func (v *validator) prices(c *Config) {
	for i, price := range c.Prices {
		place, meter := fmt.Sprint("prices.", i), slices.Index(c.Slugs(), price.Meter)
		v.require(meter >= 0, place, "the price is for %q, which is not a meter", price.Meter)
		v.require(price.Amount != nil && price.Currency != "", place, "a price needs an amount and a currency")
		_, known := currency.MinorDigits(price.Currency)
		v.require(known || price.Currency == "", place+".currency", "%q is not a currency's ISO 4217 code, such as USD", price.Currency)
		v.require(price.Per == nil || price.Per.Compare(decimal.Decimal{}) > 0, place+".per", "per must be above zero")
		_, err := time.Parse(calendar.PeriodLayout, price.From)
		v.require(err == nil || price.From == "", place+".from", "from is a month, such as 2026-04, and not %q", price.From)
		for _, name := range slices.Sorted(maps.Keys(price.When)) {
			v.require(meter < 0 || c.Meters[meter].GroupBy[name] != nil, place+".when", "meter %q has no groupBy key %q to price by", price.Meter, name)
		}
	}

}
