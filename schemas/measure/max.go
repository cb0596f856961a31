package measure

// maximum is the largest value.
var maximum = Aggregation{
	Name:  "MAX",
	reads: number,
	merge: keep(func(a, b Sample) bool { return a.Number.Compare(b.Number) > 0 }),
	sql: sqlForm{
		merge: func(_ Arithmetic, numbers string) string { return "MAX(" + numbers + ")" },
	},
}
