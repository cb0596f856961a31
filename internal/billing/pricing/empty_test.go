package pricing

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tallyline/schemas/calendar"
	"tallyline/schemas/config"
	"tallyline/schemas/tables"
)

func TestAnEmptyMeterOnDaysWithoutNotes(t *testing.T) {
	c, err := config.Parse("", []byte(`meters:
  - {slug: tokens, eventType: chat, aggregation: SUM, valueProperty: $.tokns}
  - {slug: chats, eventType: chat, aggregation: COUNT}
  - {slug: logins, eventType: login, aggregation: COUNT}`))
	if err != nil {
		t.Fatal(err)
	}
	day := calendar.DayOf(time.Date(2026, 3, 12, 0, 0, 0, 0, time.UTC))
	for _, test := range []struct {
		name      string
		counted   string
		unmatched int64
		filesOn   calendar.Day
		refused   bool
	}{
		{"all events were of another type", "logins", 0, day, false},
		{"another meter counted its type", "chats", 0, day, true},
		{"some events were unmatched", "logins", 1, day, true},
		{"those were in another month", "", 1, day + 31, false},
	} {
		run := tables.Run{RunID: "old", Unmatched: test.unmatched}
		activity := Activity{
			period:  "2026-03",
			config:  c,
			claims:  []tables.Claim{run.Claim(tables.Rules{Slug: "tokens"}, day, c.Calendar().Span(day))},
			counted: map[string][]string{test.counted: {run.RunID}},
			catalog: &tables.Catalog{
				Runs:       []tables.Run{run},
				DaySources: []tables.DaySource{{RunID: run.RunID, Day: test.filesOn}},
			},
		}
		err := activity.WhyEmpty(&c.Meters[0])
		if (err != nil) != test.refused || test.refused && !strings.Contains(fmt.Sprint(err), "$.tokns") {
			t.Errorf("%s: got %v", test.name, err)
		}
	}
}
