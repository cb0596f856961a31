package main

import (
	"time"

	"github.com/spf13/cobra"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/instant"
)

// rangeFlags choose some windows.
type rangeFlags struct{ from, to, day, period string }

func (f *rangeFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.from, "from", "",
		"the start `TIME` of the range, in the config's timezone unless it has an offset")
	cmd.Flags().StringVar(&f.to, "to", "", "the `TIME` before which the range ends")
	cmd.Flags().StringVar(&f.day, "day", "", "one billing day, as `YYYY-MM-DD`")
	cmd.Flags().StringVar(&f.period, "period", "", "one billing month, as `YYYY-MM`")
	cmd.MarkFlagsRequiredTogether("from", "to")
	cmd.MarkFlagsMutuallyExclusive("from", "day", "period")
}

// span is empty if no range was given. An empty flag, as from an unset variable, is not that.
func (f *rangeFlags) span(cmd *cobra.Command, c *config.Config) (span calendar.Span, err error) {
	days := c.Calendar()
	switch given := cmd.Flags().Changed; {
	case given("day"):
		date, err := time.Parse(time.DateOnly, f.day)
		if err != nil || !calendar.Plausible(date) {
			return span, wrongCall("--day %q is not a date such as 2026-03-12", f.day)
		}
		return days.Span(calendar.DayOf(date)), nil
	case given("period"):
		month, err := time.Parse(calendar.PeriodLayout, f.period)
		if err != nil || !calendar.Plausible(month) {
			return span, wrongCall("--period %q is not a month such as 2026-03", f.period)
		}
		return days.Month(month), nil
	case !given("from"):
		return span, nil
	}
	if span.From, err = windowEdge(days, "--from", f.from); err != nil {
		return span, err
	}
	if span.To, err = windowEdge(days, "--to", f.to); err == nil && span.Empty() {
		err = wrongCall("--from %s is not before --to %s", f.from, f.to)
	}
	return span, err
}

func windowEdge(days calendar.Calendar, flag, text string) (int64, error) {
	edge, err := (&instant.Parser{Zone: days.Zone}).Parse([]byte(text))
	if err != nil {
		return 0, wrongCall("%s %q is not a time from 2000 on, such as 2026-03-12 or 2026-03-12T08:00:00Z", flag, text)
	}
	if start := days.WindowStart(edge); start != edge {
		return 0, wrongCall("%s %s lies within a window of %s; use %s or %s",
			flag, text, config.Duration(days.Window), instant.Format(start), instant.Format(start+int64(days.Window)))
	}
	return edge, nil
}
