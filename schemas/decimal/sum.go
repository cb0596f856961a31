package decimal

import (
	"cmp"
	"encoding/binary"
	"math/bits"
)

// Sum adds decimals in 192 bits. No partial total can wrap, so whether the result overflows
// never depends on the order of the terms.
type Sum struct {
	top int64
	mid uint64
	lo  uint64
}

// SumOf returns the sum of d alone.
func SumOf(d Decimal) Sum { return Sum{top: d.hi >> 63, mid: uint64(d.hi), lo: d.lo} }

// Add returns s + other.
func (s Sum) Add(other Sum) Sum {
	lo, carry := bits.Add64(s.lo, other.lo, 0)
	mid, carry := bits.Add64(s.mid, other.mid, carry)
	return Sum{top: s.top + other.top + int64(carry), mid: mid, lo: lo}
}

// Compare returns -1, 0 or 1 as s is below, at or above other.
func (s Sum) Compare(other Sum) int {
	return cmp.Or(cmp.Compare(s.top, other.top), cmp.Compare(s.mid, other.mid), cmp.Compare(s.lo, other.lo))
}

// Decimal returns the total, and false if it has more than 20 integer digits.
func (s Sum) Decimal() (Decimal, bool) {
	d := Decimal{hi: int64(s.mid), lo: s.lo}
	return d, s.top == d.hi>>63 && d.Compare(limit) < 0 && d.Compare(limit.Neg()) > 0
}

// Div returns d / n for a positive n, rounded half to even.
func (d Decimal) Div(n int64) Decimal {
	if d.Negative() {
		return d.Neg().Div(n).Neg()
	}
	divisor := uint64(n)
	hi, remainder := bits.Div64(0, uint64(d.hi), divisor)
	lo, remainder := bits.Div64(remainder, d.lo, divisor)
	quotient := Decimal{hi: int64(hi), lo: lo}
	if twice := 2 * remainder; twice > divisor || twice == divisor && lo&1 == 1 {
		return quotient.next()
	}
	return quotient
}

func (d Decimal) next() Decimal {
	lo, carry := bits.Add64(d.lo, 1, 0)
	return Decimal{hi: d.hi + int64(carry), lo: lo}
}

// SumSize is the length of a Sum's binary form.
const SumSize = 24

// AppendBytes appends the binary form of s.
func (s Sum) AppendBytes(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(s.top))
	return Decimal{hi: int64(s.mid), lo: s.lo}.AppendBytes(dst)
}

// SumFromBytes reads what Sum.AppendBytes wrote.
func SumFromBytes(b []byte) Sum {
	d := FromBytes(b[8:])
	return Sum{top: int64(binary.BigEndian.Uint64(b)), mid: uint64(d.hi), lo: d.lo}
}
