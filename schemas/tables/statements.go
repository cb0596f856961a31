package tables

import (
	"encoding/json"
	"fmt"

	"tallyline/schemas/config"
)

// Closing says that a period is closed, and at which prices.
type Closing struct {
	RunID    string `parquet:"run_id,dict" doc:"The close."`
	Period   string `parquet:"period" doc:"The month."`
	Revision int64  `parquet:"revision" doc:"The period's lines account for all backfills before this revision."`
	Prices   string `parquet:"prices" doc:"The prices that it closed with, and any that its adjustments have needed since, as JSON."`
}

// PriceList reads the closing's prices.
func (c *Closing) PriceList() (prices []config.Price, err error) {
	if err := json.Unmarshal([]byte(c.Prices), &prices); err != nil {
		return nil, fmt.Errorf("the prices of %s: %w", c.Period, err)
	}
	return prices, nil
}

// Line is a line of a statement.
type Line struct {
	RunID      string `parquet:"run_id,dict" doc:"The close that wrote it."`
	Period     string `parquet:"period,dict" doc:"The month whose statement carries it."`
	TenantID   string `parquet:"tenant_id" doc:"The tenant."`
	Meter      string `parquet:"meter,dict" doc:"The meter's slug."`
	Dimensions string `parquet:"dimensions" doc:"The price's when, as JSON with sorted keys."`
	Unit       string `parquet:"unit,dict" doc:"The unit."`
	Kind       string `parquet:"kind,dict" doc:"usage, or adjustment for a change to a month that was closed before."`
	ForPeriod  string `parquet:"for_period,dict" doc:"The month of the usage."`
	Quantity   Number `parquet:"quantity,decimal(18:38)" doc:"The meter's value over that month, or the change in it."`
	UnitPrice  Number `parquet:"unit_price,decimal(18:38)" doc:"The price of as many units as per says."`
	Per        Number `parquet:"per,decimal(18:38)" doc:"The number of units that unit_price is for. NULL, in lines of the first release, means 1."`
	Amount     Number `parquet:"amount,decimal(18:38)" doc:"What is owed, in whole minor units of the currency."`
	Currency   string `parquet:"currency,dict" doc:"The currency's ISO 4217 code."`
}

// The kinds of line.
const (
	UsageLine      = "usage"
	AdjustmentLine = "adjustment"
)
