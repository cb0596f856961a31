package mapping

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/document"
	"tallyline/schemas/instant"
)

// mostCachedDates bounds a table's cache of dates.
const mostCachedDates = 20_000

func (r *row) day() calendar.Day {
	value := r.unrounded(document.FieldDate, r.required(document.FieldDate))
	if r.change.Encoded() {
		if day, ok := r.debeziumDay(value); ok {
			return day
		}
	}
	if day, ok := plainDate(value); ok && r.TimeLayout == "" {
		return day
	}
	day, known := r.days[string(value)]
	if known {
		return day
	}
	day, err := r.parseDay(value)
	if err != nil {
		cause := strings.ReplaceAll(err.Error(), "input.timeLayout", "timeLayout under settlement.tables")
		r.fail(document.FieldDate, cause)
	} else if len(r.days) < mostCachedDates {
		r.days[string(value)] = day
	}
	return day
}

// debeziumDay reads a DATE, which counts days, or a DATETIME, which counts from the epoch as if its
// clock were UTC. If the table has a layout, only a JSON number can be either.
func (r *row) debeziumDay(value []byte) (calendar.Day, bool) {
	column := r.fields[document.FieldDate].column
	if r.TimeLayout != "" && (column < 0 || !r.numeric[column]) {
		return 0, false
	}
	const firstDay, lastDay = 10957, 84006 // 2000 and 2200
	n, err := strconv.ParseInt(string(value), 10, 64)
	if err == nil && firstDay <= n && n <= lastDay {
		return calendar.Day(n), true
	}
	nanos, err := r.epochs.Parse(value)
	if err != nil || n <= 1e11 {
		return 0, false
	}
	return calendar.DayOf(time.Unix(0, nanos).UTC()), true
}

// firstDays has the first day of each month from January 2000 to January 2200.
var firstDays = func() (days [200*12 + 1]calendar.Day) {
	for i := range days {
		days[i] = calendar.DayOf(time.Date(2000, time.Month(1+i), 1, 0, 0, 0, 0, time.UTC))
	}
	return days
}()

// plainDate is the fast path for the layout 2006-01-02.
func plainDate(text []byte) (calendar.Day, bool) {
	if len(text) != len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	n := 0
	for _, i := range [...]int{0, 1, 2, 3, 5, 6, 8, 9} {
		if text[i]-'0' > 9 {
			return 0, false
		}
		n = n*10 + int(text[i]-'0')
	}
	year := n/10000 - 2000
	month := n/100%100 - 1
	day := calendar.Day(n%100 - 1)
	if year < 0 || year >= 200 || month < 0 || month >= 12 || day < 0 {
		return 0, false
	}
	day += firstDays[year*12+month]
	return day, day < firstDays[year*12+month+1]
}

// parseDay reads a date as it stands, and a time that names its zone as a day of the billing zone.
func (t *table) parseDay(value []byte) (calendar.Day, error) {
	layouts := []string{time.DateOnly, "20060102", "2006-01"}
	if t.TimeLayout != "" {
		layouts = []string{t.TimeLayout}
	}
	for _, layout := range layouts {
		// Some zones skip midnight, so a date is read in none.
		date, err := time.Parse(layout, string(value))
		hasTime := strings.Contains(layout, "04")
		if err == nil && !hasTime && calendar.Plausible(date) {
			return calendar.DayOf(date), nil
		}
	}
	nanos, err := t.times.Parse(value)
	if errors.Is(err, instant.ErrAmbiguous) {
		err = errors.New(`does not say which is the day and which the month; ` +
			`set input.timeLayout, such as "1/2/2006" or "2/1/2006"`)
	}
	return calendar.DayOf(time.Unix(0, nanos).In(t.times.Zone)), err
}
