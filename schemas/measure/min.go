package measure

// minimum is the smallest value.
var minimum = Aggregation{
	Name:  "MIN",
	reads: number,
	merge: keep(func(a, b Sample) bool { return a.Number.Compare(b.Number) < 0 }),
	sql: sqlForm{
		merge: func(_ Arithmetic, numbers string) string { return "MIN(" + numbers + ")" },
	},
}
