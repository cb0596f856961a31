package decimal

import (
	"math/big"
	"testing"
)

func FuzzArithmetic(f *testing.F) {
	f.Add(largest, "-0.000000000000000001", int64(2))
	f.Add("1844674407370955.1615", "1844674407370955.1616", int64(1e18)) // around the last count of 0.0001 that fits
	f.Add("9223372036854775807.5", "0.00005", int64(3))
	f.Fuzz(func(t *testing.T, first, second string, n int64) {
		a, aErr := Parse([]byte(first))
		b, bErr := Parse([]byte(second))
		if aErr != nil || bErr != nil || n < 1 {
			return
		}
		sum, ok := SumOf(a).Add(SumOf(b)).Decimal()
		if want, fits := rounded(new(big.Rat).Add(a.Rat(), b.Rat())); ok != fits || ok && sum.Units().Cmp(want) != 0 {
			t.Errorf("%v + %v = %v, %v", a, b, sum, ok)
		}
		quotient := new(big.Rat).Quo(a.Rat(), big.NewRat(n, 1))
		if want, _ := rounded(quotient); a.Div(n).Units().Cmp(want) != 0 ||
			Round(quotient, Scale).Cmp(a.Div(n).Rat()) != 0 {
			t.Errorf("%v / %d = %v, want %s", a, n, a.Div(n), Format(want, Scale))
		}
		checkParts(t, a)
	})
}

func checkParts(t *testing.T, a Decimal) {
	exact := new(big.Rat).Mul(a.Rat(), big.NewRat(10_000, 1))
	count, ok := a.TenThousandths()
	if ok != (exact.IsInt() && exact.Num().IsUint64()) || ok && count != exact.Num().Uint64() {
		t.Errorf("%v is %d ten-thousandths, %v", a, count, ok)
	}
	wantWhole, wantFraction := new(big.Int).QuoRem(a.Units(), big.NewInt(unitsPerOne), new(big.Int))
	whole, fraction, ok := a.Split()
	if ok != (!a.Negative() && wantWhole.IsInt64()) ||
		ok && (whole != wantWhole.Int64() || fraction != wantFraction.Int64()) {
		t.Errorf("%v splits into %d and %d, %v", a, whole, fraction, ok)
	}
}
