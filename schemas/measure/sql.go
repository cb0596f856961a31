package measure

import (
	"fmt"
	"strings"
)

// Arithmetic is how a warehouse spells exact arithmetic. Each function takes and returns SQL.
type Arithmetic struct {
	Sum     func(decimal string) string
	Divide  func(decimal, integer string) string
	Decimal func(integer string) string
}

// sqlForm is an aggregation's merge and result over stored rows. The rows' numbers are folded already.
type sqlForm struct {
	// time, for timedNumber, is MAX or MIN: only the rows with that time are merged.
	time string
	// merge aggregates the rows' numbers or, for distinctText, their members.
	merge func(do Arithmetic, numbers string) string
	// result is needed where the merged number is not the value.
	result func(do Arithmetic, number, events string) string
}

// SQL is an aggregation in one warehouse's dialect. Its aggregates read rows with the columns value,
// total, events, latest_at and window_start or, if it is Distinct, with the column member.
type SQL struct {
	*Aggregation
	// Number is the aggregate that gives State.Number of any rows. If the aggregation is Timed, each
	// row also needs TimeColumn: Time as a window function over the row's group.
	Number string
	// SeriesNumber is Number for rows of one series. Their windows differ, so it needs no TimeColumn.
	SeriesNumber string
	// Time is the aggregate that gives State.At.
	Time string
	// NumberColumn and TimeColumn are names for those, which no other aggregation has.
	NumberColumn, TimeColumn string

	do Arithmetic
}

// SQL spells the aggregation for a warehouse.
func (a *Aggregation) SQL(do Arithmetic) SQL {
	suffix := strings.ToLower(a.Name)
	s := SQL{Aggregation: a, Time: "0", NumberColumn: "number_" + suffix, TimeColumn: "time_" + suffix, do: do}
	numbers := "value"
	switch {
	case a.Distinct():
		numbers = "member"
	case a.Sums() || a.StoresTotal():
		// All that sum spell this alike, so that a view adds its rows only once.
		numbers = "COALESCE(total, value)"
	}
	s.Number = a.sql.merge(do, numbers)
	s.SeriesNumber = s.Number
	if a.Timed() {
		s.Time = a.sql.time + "(latest_at)"
		s.Number = a.sql.merge(do, fmt.Sprintf("IF(latest_at = %s, %s, NULL)", s.TimeColumn, numbers))
		s.SeriesNumber = fmt.Sprintf("%s_BY(%s, window_start)", a.sql.time, numbers)
	}
	return s
}

// AllSQL spells every aggregation for a warehouse.
func AllSQL(do Arithmetic) []SQL {
	all := make([]SQL, len(table))
	for i, a := range table {
		all[i] = a.SQL(do)
	}
	return all
}

// ResultOf spells the value, given the merged number and the number of events.
func (s SQL) ResultOf(number, events string) string {
	if s.sql.result == nil {
		return number
	}
	return s.sql.result(s.do, number, events)
}
