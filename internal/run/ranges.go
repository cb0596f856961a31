package run

import (
	"context"
	"fmt"
	"strings"
	"time"

	"tallyline/io/warehouse"
	"tallyline/schemas/calendar"
	"tallyline/schemas/instant"
)

// SpanOf returns the instants of a period, which must be a valid YYYY-MM.
func SpanOf(days calendar.Calendar, period string) calendar.Span {
	first, _ := time.Parse(calendar.PeriodLayout, period)
	return days.Month(first)
}

// Spell returns the days as YYYY-MM-DD.
func Spell(days []calendar.Day) []string {
	var names []string
	for _, day := range days {
		names = append(names, day.String())
	}
	return names
}

// Within returns SQL that holds for the rows of some windows.
func Within(days calendar.Calendar, span calendar.Span) string {
	return fmt.Sprintf("day BETWEEN '%s' AND '%s' AND window_start >= '%s' AND window_start < '%s'",
		days.Day(span.From), days.Day(span.To-1), instant.Format(span.From), instant.Format(span.To))
}

// WithinAny returns SQL that holds for the rows within any of the spans.
func WithinAny(days calendar.Calendar, spans calendar.Spans) string {
	var conditions []string
	for _, span := range spans {
		conditions = append(conditions, Within(days, span))
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}

// ReadDaysOf calls read with a reader of the days that a span touches. The files of other days are
// neither read nor checked.
func (s Setup) ReadDaysOf(ctx context.Context, span calendar.Span, read func(warehouse.Reader) error) error {
	all, err := s.Warehouse.Read(ctx)
	if err != nil {
		return err
	}
	defer all.Close()
	days := s.Config.Calendar()
	some, err := warehouse.Within(ctx, all, days.Day(span.From), days.Day(span.To-1))
	if err != nil {
		return err
	}
	defer some.Close()
	return read(some)
}
