// Package compare joins fast with final numbers, and gives each difference its cause.
//
// The rows of a series and window are its sides: fast, final, and what the stream should have. Alarms
// are raised for an account, which is a tenant's meter and unit over a day, so all rows of an account
// meet in one bucket.
package compare

import (
	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
)

// Params say what to compare.
type Params struct {
	Meters map[string]*Meter
	Limits config.Reconcile
}

// Meter says how to compare one meter.
type Meter struct {
	// Windows are those that both sides cover. Rows of others are left out.
	Windows calendar.Spans
	// Redefined are those that the sides computed under different rules.
	Redefined calendar.Spans
	// Recounted are those of them whose backfill's files have been metered under the stream's rules.
	Recounted calendar.Spans
	// Additive says that values add up over a day.
	Additive bool
}
