// Package decimal holds exact numbers of 20 integer and 18 fractional digits.
package decimal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/big"
	"math/bits"
)

// Scale is the number of fractional digits, and Precision the number of all digits.
const (
	Scale     = 18
	Precision = 38
)

const unitsPerOne = 1_000_000_000_000_000_000

// Decimal is a count of 10^-18 in two's complement. Its magnitude is below 10^38.
type Decimal struct {
	hi int64
	lo uint64
}

// limit is 10^38, the first magnitude that does not fit.
var limit = Decimal{hi: 0x4b3b4ca85a86c47a, lo: 0x098a224000000000}

// FromInt returns n as a Decimal. Every int64 fits.
func FromInt(n int64) Decimal {
	magnitude := uint64(n)
	if n < 0 {
		magnitude = -magnitude
	}
	hi, lo := bits.Mul64(magnitude, unitsPerOne)
	d := Decimal{hi: int64(hi), lo: lo}
	if n < 0 {
		return d.Neg()
	}
	return d
}

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	lo, borrow := bits.Sub64(0, d.lo, 0)
	return Decimal{hi: -d.hi - int64(borrow), lo: lo}
}

// Compare returns -1, 0 or 1 as d is below, at or above other.
func (d Decimal) Compare(other Decimal) int {
	if d.hi != other.hi {
		return cmp.Compare(d.hi, other.hi)
	}
	return cmp.Compare(d.lo, other.lo)
}

// Negative reports whether d is below zero.
func (d Decimal) Negative() bool { return d.hi < 0 }

// Split returns the whole part of a d that is not negative, and its fraction in units of 10^-18.
// It reports false when the whole part does not fit an int64.
func (d Decimal) Split() (whole, fraction int64, ok bool) {
	if d.hi < 0 || d.hi >= unitsPerOne/2 {
		return 0, 0, false
	}
	quotient, remainder := bits.Div64(uint64(d.hi), d.lo, unitsPerOne)
	return int64(quotient), int64(remainder), true
}

// Rat returns d as a fraction.
func (d Decimal) Rat() *big.Rat {
	return new(big.Rat).SetFrac(d.Units(), big.NewInt(unitsPerOne))
}

// Units returns d as a count of 10^-18.
func (d Decimal) Units() *big.Int {
	n := new(big.Int).Lsh(big.NewInt(d.hi), 64)
	return n.Add(n, new(big.Int).SetUint64(d.lo))
}

// String spells d without an exponent or trailing zeros.
func (d Decimal) String() string { return Format(d.Units(), Scale) }

// Format spells units × 10^-scale without an exponent or trailing zeros.
func Format(units *big.Int, scale int) string {
	return string(AppendScaled(nil, units.Append(nil, 10), scale))
}

// AppendScaled is Format for units that are spelled already.
func AppendScaled(dst, units []byte, scale int) []byte {
	if units[0] == '-' {
		dst, units = append(dst, '-'), units[1:]
	}
	point := max(len(units)-scale, 0)
	dst = append(dst, units[:point]...)
	if point == 0 {
		dst = append(dst, '0')
	}
	fraction := bytes.TrimRight(units[point:], "0")
	if len(fraction) == 0 {
		return dst
	}
	dst = append(dst, '.')
	for range scale - len(units) {
		dst = append(dst, '0')
	}
	return append(dst, fraction...)
}

// Size is the length of a Decimal's binary form.
const Size = 16

// AppendBytes appends the big-endian two's complement form that Parquet and BigQuery use.
func (d Decimal) AppendBytes(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(d.hi)), d.lo)
}

// FromBytes reads what AppendBytes wrote.
func FromBytes(b []byte) Decimal {
	return Decimal{hi: int64(binary.BigEndian.Uint64(b)), lo: binary.BigEndian.Uint64(b[8:])}
}
