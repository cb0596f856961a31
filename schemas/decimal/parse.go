package decimal

import (
	"bytes"
	"errors"
	"math/bits"
)

// The ways in which Parse fails.
var (
	ErrSyntax   = errors.New("is not a number")
	ErrOverflow = errors.New("has more than 20 digits before the decimal point")
)

var powersOfTen = func() (powers [Scale + 1]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1] * 10
	}
	return powers
}()

// Parse reads a number with an optional sign and exponent. Digits past the 18th decimal round
// half to even.
func Parse(text []byte) (Decimal, error) {
	negative, text := cutSign(bytes.TrimSpace(text))
	whole, text := cutDigits(text)
	var fraction []byte
	if len(text) > 0 && text[0] == '.' {
		fraction, text = cutDigits(text[1:])
	}
	exponent, ok := parseExponent(text)
	if !ok || len(whole)+len(fraction) == 0 {
		return Decimal{}, ErrSyntax
	}
	d, err := fromDigits(whole, fraction, exponent)
	if negative {
		d = d.Neg()
	}
	return d, err
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

func parseExponent(text []byte) (int, bool) {
	if len(text) == 0 {
		return 0, true
	}
	negative, unsigned := cutSign(text[1:])
	digits, rest := cutDigits(unsigned)
	if text[0]|0x20 != 'e' || len(digits) == 0 || len(rest) > 0 {
		return 0, false
	}
	// Beyond the length of any record, every exponent gives zero or an overflow.
	const saturated = 1 << 26
	exponent := 0
	for _, digit := range digits {
		exponent = min(exponent*10+int(digit-'0'), saturated)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, true
}

func fromDigits(whole, fraction []byte, exponent int) (Decimal, error) {
	count := len(whole) + len(fraction)
	digit := func(i int) uint64 {
		if i < len(whole) {
			return uint64(whole[i] - '0')
		}
		return uint64(fraction[i-len(whole)] - '0')
	}
	first := 0
	for first < count && digit(first) == 0 {
		first++
	}
	// Digits before index kept weigh at least 10^-18.
	kept := len(whole) + exponent + Scale
	if first == count || kept < 0 {
		return Decimal{}, nil
	}
	if kept-first > Precision {
		return Decimal{}, ErrOverflow
	}
	var d Decimal
	for i := first; i < min(kept, count); i++ {
		d = d.mulAdd(10, digit(i))
	}
	for zeros := kept - count; zeros > 0; zeros -= Scale {
		d = d.mulAdd(powersOfTen[min(zeros, Scale)], 0)
	}
	if kept < count {
		roundUp := digit(kept) > 5 || digit(kept) == 5 && d.lo&1 == 1
		for i := kept + 1; i < count && !roundUp && digit(kept) == 5; i++ {
			roundUp = digit(i) != 0
		}
		if roundUp {
			d = d.next()
		}
	}
	if d.Compare(limit) >= 0 {
		return Decimal{}, ErrOverflow
	}
	return d, nil
}

func (d Decimal) mulAdd(factor, term uint64) Decimal {
	hi, lo := bits.Mul64(d.lo, factor)
	lo, carry := bits.Add64(lo, term, 0)
	return Decimal{hi: int64(uint64(d.hi)*factor + hi + carry), lo: lo}
}
