package tables

// Overflow is the kind of run that lists, as rejects, the days and months whose sums overflow.
const Overflow = "overflow"

// OverflowReason is the reason of a reject for a window, a day or a month that has no value.
const OverflowReason = "the sum has more than 20 digits before the decimal point"

// Large reports whether a month of rows like this one might overflow. Those that are not large
// hold up to 2^104 units of 10^-18, about 2·10^13, and a month has under 3 million windows.
func (u *Usage) Large() bool {
	number := u.Value
	if u.Total != nil {
		number = u.Total
	}
	if number == nil {
		return false
	}
	top := [3]byte(number[:3])
	return top != [3]byte{} && top != [3]byte{0xff, 0xff, 0xff}
}
