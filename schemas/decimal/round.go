package decimal

import "math/big"

// Round returns n rounded half to even to some decimals.
func Round(n *big.Rat, decimals int) *big.Rat {
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(decimals)), nil)
	units, rest := new(big.Int).QuoRem(new(big.Int).Mul(n.Num(), scale), n.Denom(), new(big.Int))
	if past := rest.Lsh(rest, 1).CmpAbs(n.Denom()); past > 0 || past == 0 && units.Bit(0) == 1 {
		units.Add(units, big.NewInt(int64(n.Sign())))
	}
	return new(big.Rat).SetFrac(units, scale)
}
