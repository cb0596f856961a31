// Package calendar places instants in tumbling windows and billing days. Instants are Unix
// nanoseconds.
package calendar

import (
	"fmt"
	"time"
	_ "time/tzdata" // workers may have no zone database
)

// Day is a billing day, counted from 1970-01-01.
type Day int32

const secondsPerDay = 24 * 60 * 60

// DayOf returns the day that t's own wall clock shows.
func DayOf(t time.Time) Day {
	_, offset := t.Zone()
	return Day((t.Unix() + int64(offset)) / secondsPerDay)
}

// Date returns midnight UTC of the day's date.
func (d Day) Date() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

// String spells the day as 2026-03-12.
func (d Day) String() string { return d.Date().Format(time.DateOnly) }

// PeriodLayout spells a billing month.
const PeriodLayout = "2006-01"

// Period spells the day's month as 2026-03.
func (d Day) Period() string { return d.Date().Format(PeriodLayout) }

// Span is the instants from From up to, but without, To.
type Span struct{ From, To int64 }

// Always holds every instant that an event can have.
var Always = Span{From: 0, To: time.Date(2250, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()}

// Empty reports whether the span holds no instant.
func (s Span) Empty() bool { return s.To <= s.From }

// Contains reports whether the span holds the instant.
func (s Span) Contains(instant int64) bool { return s.From <= instant && instant < s.To }

// Intersect returns what both spans hold.
func (s Span) Intersect(other Span) Span {
	return Span{From: max(s.From, other.From), To: min(s.To, other.To)}
}

// Calendar is a warehouse's way of cutting time.
type Calendar struct {
	Window   time.Duration
	Lateness time.Duration
	Zone     *time.Location
}

// Validate refuses a window that would straddle a billing day in this century.
func (c Calendar) Validate() error {
	window := int64(c.Window / time.Second)
	if c.Window%time.Second != 0 || window <= 0 || secondsPerDay%window != 0 {
		return fmt.Errorf("a window is whole seconds and divides 24h; %s does not", c.Window)
	}
	for t := time.Date(2000, 1, 1, 0, 0, 0, 0, c.Zone); t.Year() < 2100; t = t.AddDate(0, 1, 0) {
		if _, offset := t.Zone(); int64(offset)%window != 0 {
			return fmt.Errorf(
				"a window of %s would straddle midnight in %s (UTC%s); choose one that divides that offset",
				c.Window,
				c.Zone,
				t.Format("-07:00"),
			)
		}
	}
	return nil
}

// WindowStart returns the start of the window that holds the instant.
func (c Calendar) WindowStart(instant int64) int64 { return instant - instant%int64(c.Window) }

// Closes returns the arrival time from which events of the window are late.
func (c Calendar) Closes(windowStart int64) int64 { return windowStart + int64(c.Window+c.Lateness) }

// ClosedBefore returns the end of the last window that has closed by the given arrival time.
func (c Calendar) ClosedBefore(arrival int64) int64 {
	return c.WindowStart(arrival - int64(c.Lateness))
}

// Day returns the billing day of an instant.
func (c Calendar) Day(instant int64) Day { return DayOf(time.Unix(0, instant).In(c.Zone)) }

// Span returns the instants of a billing day: 23 or 25 hours where the clocks change.
func (c Calendar) Span(day Day) Span { return Span{From: c.start(day), To: c.start(day + 1)} }

// Month returns the instants of the billing month that begins on a date.
func (c Calendar) Month(first time.Time) Span {
	return Span{From: c.start(DayOf(first)), To: c.start(DayOf(first.AddDate(0, 1, 0)))}
}

// start searches, because some zones skip or repeat midnight itself.
func (c Calendar) start(day Day) int64 {
	before := (int64(day) - 1) * secondsPerDay
	within := (int64(day) + 1) * secondsPerDay
	for within-before > 1 {
		if middle := (before + within) / 2; c.Day(middle*int64(time.Second)) < day {
			before = middle
		} else {
			within = middle
		}
	}
	return within * int64(time.Second)
}

// Days returns the billing days that a span touches.
func (c Calendar) Days(span Span) []Day {
	var days []Day
	for day := c.Day(span.From); !span.Empty() && day <= c.Day(span.To-1); day++ {
		days = append(days, day)
	}
	return days
}

// Plausible reports whether a date is in the years that Tallyline takes, 2000 to 2199.
func Plausible(date time.Time) bool { return date.Year() >= 2000 && date.Year() < 2200 }
