package fifo

import (
	"testing"

	"tallyline/schemas/decimal"
	"tallyline/schemas/document"
)

func TestTaxDifference(t *testing.T) {
	number := func(text string) decimal.Decimal {
		d, err := decimal.Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	for _, c := range []struct{ amount, currency, bill, invoice, want string }{
		{"1060", "CNY", "0.06", "0.03", "29.13"}, // 60 − 30.873…
		{"1060", "CNY", "0.03", "0.06", "-29.13"},
		{"1060", "KWD", "0.06", "0.03", "29.126"},
		// At 25% a fifth is tax, which makes exact halves of a cent.
		{"0.125", "USD", "0.25", "0", "0.02"},
		{"0.175", "USD", "0.25", "0", "0.04"},
		{"0.125", "USD", "0", "0.25", "-0.02"},
		{"0.125000000000000005", "USD", "0.25", "0", "0.03"},
		{"50000000000000000000.125", "USD", "0.25", "0", "10000000000000000000.02"},
		{"50000000000000000000.175", "USD", "0.25", "0", "10000000000000000000.04"},
		{"100", "USD", "0.333333333333333333", "0", "25"},
	} {
		bill := &Document{Currency: c.currency, TaxRate: document.Some(number(c.bill))}
		invoice := &Document{Kind: document.Invoice, TaxRate: document.Some(number(c.invoice))}
		if got := (taxes{}).difference(number(c.amount), bill, invoice).String(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
