package mapping

import (
	"bytes"
	"fmt"
	"math"

	"tallyline/schemas/config"
	"tallyline/schemas/currency"
	"tallyline/schemas/decimal"
	"tallyline/schemas/document"
)

// inMajorUnits converts an amount by its table's amountUnit.
func (r *row) inMajorUnits(amount decimal.Decimal, code string) decimal.Decimal {
	if r.AmountUnit != config.MinorUnits {
		return amount
	}
	digits, known := currency.MinorDigits(code)
	if !known {
		r.fail(document.FieldCurrency, "is not an ISO 4217 code, so its minor unit is not known")
	}
	return amount.Div(int64(math.Pow10(digits)))
}

// checkUnit refuses a table whose scale of amount may be meant to turn cents into dollars. A scale
// only decodes base64, so the amount would be wrong a hundredfold.
func (r *row) checkUnit() error {
	if len(r.Scales) == 0 {
		return nil
	}
	scale := r.Scales["amount"]
	if scale == 0 || r.AmountUnit == config.MajorUnits {
		return nil
	}
	written := r.fields[document.FieldAmount].of(r.values)
	_, decimals, _ := bytes.Cut(written, []byte("."))
	isBase64 := r.untyped() && r.isText("amount")
	scaledBySchema := r.change.Typed && r.isText("amount") && len(decimals) > 0
	switch {
	case isBase64 && r.AmountUnit == config.MinorUnits:
		return fmt.Errorf("settlement.tables.%s would divide the amount twice, by scales and by amountUnit; "+
			"set scales: {amount: 0} if the column holds whole minor units, else remove amountUnit", r.name)
	case isBase64 || scaledBySchema || len(decimals) == scale || r.AmountUnit != "":
		return nil
	}
	return fmt.Errorf("the amount %s is not in base64, so settlement.tables.%s.scales does not apply to it; "+
		"state amountUnit: minor if amounts are in the likes of cents, or amountUnit: major if in dollars",
		written, r.name)
}
