package measure

// latest is the value of the event that occurred last. Of those at one time, it is the largest.
var latest = Aggregation{
	Name:  "LATEST",
	reads: timedNumber,
	merge: keep(func(a, b Sample) bool {
		return a.At > b.At || a.At == b.At && a.Number.Compare(b.Number) > 0
	}),
	sql: sqlForm{
		time:  "MAX",
		merge: func(_ Arithmetic, numbers string) string { return "MAX(" + numbers + ")" },
	},
}
