package fifo

import (
	"math"
	"math/big"
	"math/bits"

	"tallyline/schemas/currency"
	"tallyline/schemas/decimal"
	"tallyline/schemas/document"
)

// taxes remembers the few pairs of rates that a ledger has.
type taxes map[taxKey]*taxFactor

type taxKey struct {
	bill, invoice decimal.Decimal
	currency      string
}

// taxFactor turns an amount into its tax difference in minor units, before rounding.
type taxFactor struct {
	size     *big.Rat
	negative bool
	digits   int
	perWhole int64
	// times/over is size for an amount in millionths. If they do not fit, over is zero.
	times, over uint64
}

const million = 1_000_000

// difference is a·rb/(1+rb) − a·ri/(1+ri), rounded half to even to the minor unit.
func (t taxes) difference(amount decimal.Decimal, bill, credit *Document) decimal.Decimal {
	bothTaxed := credit.Kind == document.Invoice && bill.TaxRate.Valid && credit.TaxRate.Valid
	if !bothTaxed || bill.TaxRate == credit.TaxRate {
		return zero
	}
	key := taxKey{bill.TaxRate.Decimal, credit.TaxRate.Decimal, bill.Currency}
	factor := t[key]
	if factor == nil {
		if len(t) > 10_000 {
			clear(t)
		}
		factor = newTaxFactor(key)
		t[key] = factor
	}
	size, ok := factor.ofSmall(amount)
	if !ok {
		size = factor.of(amount)
	}
	if factor.negative {
		return size.Neg()
	}
	return size
}

func newTaxFactor(key taxKey) *taxFactor {
	share := func(rate decimal.Decimal) *big.Rat {
		return new(big.Rat).Quo(rate.Rat(), new(big.Rat).Add(rate.Rat(), big.NewRat(1, 1)))
	}
	gap := new(big.Rat).Sub(share(key.bill), share(key.invoice))
	digits, _ := currency.MinorDigits(key.currency) // a taxed document in an unknown one was rejected
	f := &taxFactor{negative: gap.Sign() < 0, digits: digits, perWhole: int64(math.Pow10(digits))}
	f.size = new(big.Rat).Mul(gap.Abs(gap), big.NewRat(f.perWhole, 1))
	small := new(big.Rat).Quo(f.size, big.NewRat(million, 1))
	if small.Num().IsInt64() && small.Denom().IsInt64() {
		f.times = small.Num().Uint64()
		f.over = small.Denom().Uint64()
	}
	return f
}

// ofSmall is the fast path for an amount of up to 12 + 6 digits.
func (f *taxFactor) ofSmall(amount decimal.Decimal) (decimal.Decimal, bool) {
	const unitsPerMillionth = 1e12
	whole, fraction, ok := amount.Split()
	if !ok || f.over == 0 || whole >= math.MaxInt64/million || fraction%unitsPerMillionth != 0 {
		return zero, false
	}
	// The factor is below one, so the quotient is below the amount in millionths.
	hi, lo := bits.Mul64(uint64(whole*million+fraction/unitsPerMillionth), f.times)
	minor, remainder := bits.Div64(hi, lo, f.over)
	if 2*remainder > f.over || 2*remainder == f.over && minor&1 == 1 {
		minor++
	}
	return decimal.FromInt(int64(minor)).Div(f.perWhole), true
}

func (f *taxFactor) of(amount decimal.Decimal) decimal.Decimal {
	minor := decimal.Round(new(big.Rat).Mul(amount.Rat(), f.size), 0).Num()
	size, _ := decimal.Parse([]byte(decimal.Format(minor, f.digits))) // at most half of the amount, so it fits
	return size
}
