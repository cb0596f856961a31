package measure

import "tallyline/schemas/decimal"

// count is the number of events.
var count = Aggregation{
	Name:    "COUNT",
	Instead: sum.Name,
	reads:   nothing,
	merge:   add,
	result:  func(_ decimal.Decimal, events int64) decimal.Decimal { return decimal.FromInt(events) },
	sql: sqlForm{
		merge:  func(do Arithmetic, _ string) string { return do.Decimal("0") },
		result: func(do Arithmetic, _, events string) string { return do.Decimal(events) },
	},
}
