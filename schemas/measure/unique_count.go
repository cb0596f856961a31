package measure

// uniqueCount is the number of distinct values.
var uniqueCount = Aggregation{
	Name:  "UNIQUE_COUNT",
	reads: distinctText,
	merge: add,
	sql: sqlForm{
		merge: func(do Arithmetic, members string) string { return do.Decimal("COUNT(DISTINCT " + members + ")") },
	},
}
