package measure

import "tallyline/schemas/decimal"

// average is the mean of the values, rounded half to even. Only the result divides, so it is exact
// over any range.
var average = Aggregation{
	Name:   "AVG",
	reads:  number,
	merge:  add,
	result: decimal.Decimal.Div,
	sql: sqlForm{
		merge:  func(do Arithmetic, numbers string) string { return do.Sum(numbers) },
		result: func(do Arithmetic, number, events string) string { return do.Divide(number, events) },
	},
}
