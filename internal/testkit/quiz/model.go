// Package quiz holds answers to a plain model, which works each one out from single events.
package quiz

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"time"

	"tallyline/internal/testkit/model"
)

// oddName is a dimension whose name needs quoting in SQL, JSON and a JSON path.
const oddName = `it's "a/b"`

var aggregations = []string{"COUNT", "SUM", "MIN", "MAX", "AVG", "LATEST", "UNIQUE_COUNT"}

const (
	meterYAML = `  - {slug: %s, eventType: use, aggregation: %[1]s, %s
     groupBy: {region: $.region, %q: $.plan}, detail: {ip: $.ip, user: $.user}}
`
	quotasYAML = `  - {meter: %s, period: month, limit: 6, tenants: {"o'brien": 40}, warnAt: [0.5]}
  - {meter: %[1]s, period: day, tenants: {a: 2}}
`
)

// Config has a meter of each aggregation, named after it, with a daily and a monthly quota.
func Config() string {
	meters := "window: 1m\nallowedLateness: 2m\ntimezone: America/New_York\nmeters:\n"
	quotas := "quotas:\n"
	for _, name := range aggregations {
		value := map[string]string{"COUNT": "", "UNIQUE_COUNT": "valueProperty: $.user, "}
		property, special := value[name]
		if !special {
			property = "valueProperty: $.quantity, "
		}
		meters += fmt.Sprintf(meterYAML, name, property, oddName)
		quotas += fmt.Sprintf(quotasYAML, name)
	}
	return meters + quotas
}

func limitOf(tenant string, daily bool) *big.Rat {
	switch {
	case daily && tenant == "a":
		return big.NewRat(2, 1)
	case daily:
		return nil
	case tenant == "o'brien":
		return big.NewRat(40, 1)
	}
	return big.NewRat(6, 1)
}

// The events lie around the end of a month, and a night in which New York's clocks go back.
var (
	start  = time.Date(2020, 10, 31, 3, 0, 0, 0, time.UTC)
	length = 52 * time.Hour
	// Few values make many ties. Empty text is a missing value.
	choices = map[string][]string{
		"tenant_id": {"a", "B", "o'brien", `x\"; --`, "客户"},
		"region":    {"eu", "us", "nullish", `e","region":"us`, ""},
		oddName:     {"free", "pro\t%", ""},
		"ip":        {"10.0.0.1", "10.0.0.11", "::1", ""},
		"user":      {"u1", "u2", "u3", "u4", "u5", "u6", "u7", ""},
	}
	quantities = []string{
		"1", "1", "2", "0.1", "-3.25", "0.000000000000000001", "999999999999999.999999999999999999", "",
	}
)

type event struct {
	at             time.Time
	late           bool
	has            map[string]string
	quantity, unit string
	source         string // once it is counted
}

func newEvents(random *rand.Rand, n int) []event {
	var minutes []time.Time
	for range 15 {
		hour := start.Add(time.Duration(random.IntN(int(length/time.Hour))) * time.Hour)
		minutes = append(minutes, hour.Add(time.Duration(model.Pick(random, 0, 14, 15, 29, 30, 59))*time.Minute))
	}
	for _, hours := range []time.Duration{25, 27} { // the month ends, and the clocks change
		minutes = append(minutes, start.Add(hours*time.Hour-time.Minute), start.Add(hours*time.Hour))
	}
	events := make([]event, n)
	for i := range events {
		minute := model.Pick(random, minutes...)
		e := event{
			at:       minute.Add(model.Pick(random, 0, 1, 30*time.Second, time.Minute-1)),
			late:     random.IntN(8) == 0,
			has:      map[string]string{},
			quantity: model.Pick(random, quantities...),
			unit:     model.Pick(random, "second", "second", "byte"),
		}
		for _, name := range slices.Sorted(maps.Keys(choices)) {
			e.has[name] = model.Pick(random, choices[name]...)
		}
		events[i] = e
	}
	return events
}

func lines(events []event) (text []byte) {
	for i, e := range events {
		arrival := e.at
		if e.late {
			arrival = arrival.Add(5 * time.Minute)
		}
		record := map[string]string{
			"event_id":    fmt.Sprint(i),
			"event_type":  "use",
			"occurred_at": e.at.Format(time.RFC3339Nano),
			"recorded_at": arrival.Format(time.RFC3339Nano),
			"quantity":    e.quantity,
			"unit":        e.unit,
			"plan":        e.has[oddName],
		}
		maps.Copy(record, e.has)
		maps.DeleteFunc(record, func(_, value string) bool { return value == "" })
		line, _ := json.Marshal(record) // which is all text
		text = append(append(text, line...), '\n')
	}
	return text
}

// readBy returns the events that a meter counts, with the unit that it gives them.
func readBy(meter string, events []event) (read []event) {
	for _, e := range events {
		if meter == "COUNT" || meter == "UNIQUE_COUNT" {
			e.unit = ""
			e.quantity = "1"
		}
		if e.quantity != "" && (meter != "UNIQUE_COUNT" || e.has["user"] != "") {
			read = append(read, e)
		}
	}
	return read
}

func (e event) number() *big.Rat {
	n, _ := new(big.Rat).SetString(e.quantity)
	return n
}

func valueOf(meter string, events []event) *big.Rat {
	byValue := func(a, b event) int { return a.number().Cmp(b.number()) }
	sum, users := new(big.Rat), map[string]bool{}
	for _, e := range events {
		sum.Add(sum, e.number())
		users[e.has["user"]] = true
	}
	switch meter {
	case "MIN":
		return slices.MinFunc(events, byValue).number()
	case "MAX":
		return slices.MaxFunc(events, byValue).number()
	case "LATEST":
		byTime := func(a, b event) int { return cmp.Or(a.at.Compare(b.at), byValue(a, b)) }
		return slices.MaxFunc(events, byTime).number()
	case "AVG":
		return model.Round(sum.Quo(sum, big.NewRat(int64(len(events)), 1)), 18)
	case "UNIQUE_COUNT":
		return big.NewRat(int64(len(users)), 1)
	}
	return sum
}

func sourceOf(events []event) string {
	if slices.ContainsFunc(events, func(e event) bool { return e.source != events[0].source }) {
		return "mixed"
	}
	return events[0].source
}

func spellReading(meter string, events []event) string {
	return fmt.Sprint(model.Spell(valueOf(meter, events)), " of ", len(events), " ", sourceOf(events))
}

func groupBy(events []event, name func(event) string) map[string][]event {
	groups := map[string][]event{}
	for _, e := range events {
		groups[name(e)] = append(groups[name(e)], e)
	}
	return groups
}

// layouts name a bucket. That of an hour has the offset, since clocks may show an hour twice.
var layouts = map[string]string{
	"":       "",
	"minute": "2006-01-02 15:04 -0700",
	"hour":   "2006-01-02 15 -0700",
	"day":    time.DateOnly,
	"month":  "2006-01",
}
