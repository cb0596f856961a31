// Package demo makes up the traffic of the demo.
package demo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Config meters the traffic.
const Config = `window: 1m
allowedLateness: 3m
meters:
  - slug: api_calls
    eventType: api.request.completed
    aggregation: COUNT
    filter:
      - {property: $.dimensions.status_code, lt: 400}
    groupBy: {region: $.dimensions.region}
  - slug: tokens
    eventType: llm.tokens.consumed
    aggregation: SUM
    valueProperty: $.quantity
    groupBy: {model: $.dimensions.model}
  - slug: clicks
    eventType: ad.click.completed
    aggregation: COUNT
    groupBy: {ad: $.dimensions.ad, country: $.dimensions.country}
    top: {by: ad, n: 10}
    detail: {user: $.user}
prices:
  - {meter: api_calls, amount: "0.25", currency: USD}
  - {meter: tokens, when: {model: large}, amount: "1.50", per: 1000, currency: USD}
  - {meter: tokens, amount: "0.40", per: 1000, currency: USD}
  - {meter: clicks, amount: "0.85", currency: USD}
quotas:
  - {meter: api_calls, period: day, limit: 4000, tenants: {acme: 10000}, warnAt: [0.8]}
  - {meter: tokens, period: month, limit: 8000000, tenants: {acme: 25000000, hooli: 1000000}, warnAt: [0.8]}
`

// The earlier in a list, the more often.
var (
	tenants   = []string{"acme", "globex", "initech", "northwind", "contoso", "hooli"}
	countries = []string{"US", "DE", "GB", "JP", "BR"}
	ads       = func() (all []string) {
		for _, format := range []string{"banner", "video", "search", "feed"} {
			for _, campaign := range []string{
				"spring-sale", "free-trial", "new-app", "webinar", "loyalty", "gift-card",
			} {
				all = append(all, campaign+"-"+format)
			}
		}
		return all
	}()
)

// usualDelay bounds the time from an event to its arrival, unless it is late.
const usualDelay = 2 * time.Second

// Delivery is one arrival of a record.
type Delivery struct {
	Arrival time.Time
	Record  string
}

// Traffic returns n events that occur over a stretch of time, in waves and in order of arrival. One in
// twenty comes twice, one in a hundred comes late, and a few cannot be read.
func Traffic(seed uint64, n int, start time.Time, length time.Duration) []Delivery {
	random := rand.New(rand.NewPCG(seed, 0))
	var deliveries []Delivery
	for i := range n {
		share := float64(i) / float64(n)
		share += math.Sin(4*math.Pi*share)/60 + math.Sin(14*math.Pi*share)/500
		arrival := start.Add(time.Duration(share * float64(length)))
		occurred := arrival.Add(-time.Duration(random.Int64N(usualDelay.Milliseconds())) * time.Millisecond)
		if random.IntN(100) == 0 {
			occurred = occurred.Add(-time.Duration(5+random.IntN(10)) * time.Minute)
		}
		record := event(random, fmt.Sprintf("evt_%d_%d", seed, i), occurred)
		for again := true; again; again = random.IntN(20) == 0 {
			deliveries = append(deliveries, Delivery{arrival, record})
			arrival = arrival.Add(time.Duration(1+random.IntN(30)) * time.Second)
		}
	}
	slices.SortStableFunc(deliveries, func(a, b Delivery) int { return a.Arrival.Compare(b.Arrival) })
	return deliveries
}

func event(random *rand.Rand, id string, occurred time.Time) string {
	pick := func(options ...string) string {
		return options[min(random.IntN(len(options)), random.IntN(len(options)))]
	}
	var usage string
	switch random.IntN(4) {
	case 0:
		quantity := fmt.Sprint(50 + random.IntN(4000))
		if random.IntN(3000) == 0 {
			quantity = `"NaN"`
		}
		usage = fmt.Sprintf(`"event_type":"llm.tokens.consumed","quantity":%s,"unit":"token","dimensions":{"model":%q}`,
			quantity, pick("small", "large"))
	case 1:
		usage = fmt.Sprintf(`"event_type":"ad.click.completed","user":"u%d","dimensions":{"ad":%q,"country":%q}`,
			random.IntN(50), pick(ads...), pick(countries...))
	default:
		usage = fmt.Sprintf(`"event_type":"api.request.completed","dimensions":{"region":%q,"status_code":%s}`,
			pick("eu-west-1", "us-east-1"), pick("200", "200", "201", "204", "503"))
	}
	tenant := pick(tenants...)
	if random.IntN(20_000) == 0 {
		tenant = ""
	}
	return fmt.Sprintf(`{"event_id":%q,"tenant_id":%q,%s,"occurred_at":%q}`, id, tenant, usage,
		occurred.UTC().Format(time.RFC3339Nano))
}

// File returns deliveries as JSON Lines, each with its arrival.
func File(deliveries []Delivery) []byte {
	var lines []byte
	for _, d := range deliveries {
		lines = fmt.Appendf(lines, "%s,\"recorded_at\":%q}\n", strings.TrimSuffix(d.Record, "}"),
			d.Arrival.UTC().Format(time.RFC3339Nano))
	}
	return lines
}

// Voids returns corrections that take back one in every so many deliveries.
func Voids(deliveries []Delivery, every int, at time.Time) []byte {
	var lines []byte
	for i := every / 2; i < len(deliveries); i += every {
		lines = fmt.Appendf(lines, "%s,\"correction\":\"void\",\"corrected_at\":%q}\n",
			strings.TrimSuffix(deliveries[i].Record, "}"), at.UTC().Format(time.RFC3339))
	}
	return lines
}

// Payments returns a CSV file in which some tenants pay for the months before a time, and others fall behind.
func Payments(before time.Time) []byte {
	lines := []byte("kind,id,party_id,date,amount,currency\n")
	for i, amount := range []string{"8000", "6000", "5500", "1000", "2000", "250"} {
		lines = fmt.Appendf(lines, "payment,PAY-%d,%s,%s,%s,USD\n", i+1, tenants[i],
			before.AddDate(0, 0, -i).Format(time.DateOnly), amount)
	}
	return lines
}
