package mapping

import (
	"testing"
	"time"

	"tallyline/schemas/calendar"
)

func FuzzPlainDate(f *testing.F) {
	for _, seed := range []string{
		"2000-01-01", "2199-12-31", "2200-01-01", "1999-12-31", "2024-02-29",
		"2100-02-29", "2026-13-01", "2026-04-00", "2026-04-31",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := time.Parse(time.DateOnly, text)
		valid := err == nil && want.Year() >= 2000 && want.Year() < 2200
		if got, ok := plainDate([]byte(text)); ok != valid || ok && got != calendar.DayOf(want) {
			t.Errorf("%q: got %v, %v; want %v, %v", text, got, ok, want, err)
		}
	})
}
