// Package sample makes up the traffic of the demo.
package sample

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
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
`

// Delivery is one arrival of a record.
type Delivery struct {
	Arrival time.Time
	Record  string
}

// Traffic returns n events that occur over a stretch of time, in order of arrival. One in twenty
// comes twice, one in a hundred comes late, and a few cannot be read.
func Traffic(seed uint64, n int, start time.Time, length time.Duration) []Delivery {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(options ...string) string {
		return options[min(random.IntN(len(options)), random.IntN(len(options)))]
	}
	var deliveries []Delivery
	for i := range n {
		arrival := start.Add(length * time.Duration(i) / time.Duration(n))
		occurred := arrival.Add(-time.Duration(random.IntN(2000)) * time.Millisecond)
		if random.IntN(100) == 0 {
			occurred = occurred.Add(-time.Duration(5+random.IntN(10)) * time.Minute)
		}
		usage := fmt.Sprintf(`"event_type":"api.request.completed","dimensions":{"region":%q,"status_code":%s}`,
			pick("eu-west-1", "us-east-1"), pick("200", "200", "201", "204", "503"))
		if random.IntN(3) == 0 {
			quantity := fmt.Sprint(50 + random.IntN(4000))
			if random.IntN(2000) == 0 {
				quantity = `"NaN"`
			}
			usage = fmt.Sprintf(`"event_type":"llm.tokens.consumed","quantity":%s,"unit":"token","dimensions":{"model":%q}`, quantity, pick("small", "large"))
		}
		record := fmt.Sprintf(`{"event_id":"evt_%d_%d","tenant_id":%q,%s,"occurred_at":%q}`,
			seed, i, pick("tenant_a", "tenant_b", "tenant_c"), usage, occurred.UTC().Format(time.RFC3339Nano))
		for again := true; again; again = random.IntN(20) == 0 {
			deliveries = append(deliveries, Delivery{arrival, record})
			arrival = arrival.Add(time.Duration(1+random.IntN(30)) * time.Second)
		}
	}
	slices.SortStableFunc(deliveries, func(a, b Delivery) int { return cmp.Compare(a.Arrival.UnixNano(), b.Arrival.UnixNano()) })
	return deliveries
}
