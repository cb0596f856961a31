package measure

// sum adds the values.
var sum = Aggregation{
	Name:  "SUM",
	reads: number,
	merge: add,
	sql: sqlForm{
		merge: func(do Arithmetic, numbers string) string { return do.Sum(numbers) },
	},
}
