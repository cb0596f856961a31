// Package apitest holds the API to its OpenAPI document and to known answers, on any warehouse.
package apitest

import (
	"fmt"
	"strconv"
)

// The texts that would do harm if they did not stay text, and a value that no float holds.
const (
	Tenant = `=o'brien\"<img src=x onerror=alert(1)>`
	Region = `<b>eu'); --`
	Record = `{"note":"</pre><script>alert(1)</script>"}`
	Large  = "9007199254740993.000000000000000001"
)

// Config is that of the books.
const Config = `meters:
  - {slug: calls, eventType: call, aggregation: COUNT, groupBy: {region: $.region}}
  - {slug: spend, eventType: call, aggregation: SUM, valueProperty: $.quantity}
prices:
  - {meter: calls, amount: "0.5", currency: USD}
  - {meter: spend, amount: "1", currency: USD}
reconcile: {minEvents: 1}
quotas:
  - {meter: calls, period: month, limit: 3, warnAt: [0.5]}
`

func event(id int, tenant, region, quantity, occurred, recorded string) string {
	return fmt.Sprintf(
		`{"event_type":"call","event_id":"%d","tenant_id":%s,"region":%q,"quantity":%q,`+
			`"occurred_at":"2026-03-12T%s:00Z","recorded_at":"2026-03-12T%s:30Z"}`+"\n",
		id,
		strconv.Quote(tenant),
		region,
		quantity,
		occurred,
		recorded,
	)
}

// Files are the input of Steps. Of acme's three events one is repeated, one is late, and one never
// reaches the stream.
var Files = map[string]string{
	"events.jsonl": event(1, "acme", "us", "1.5", "08:00", "08:00") + event(1, "acme", "us", "1.5", "08:00", "08:01") +
		event(
			2,
			Tenant,
			Region,
			Large,
			"08:01",
			"08:01",
		) + event(3, "acme", "us", "2", "08:00", "08:10") + Record + "\n",
	"lost.jsonl":   event(4, "acme", "eu", "4", "08:01", "08:01"),
	"payments.csv": "kind,id,party_id,date,amount,currency\npayment,1,acme,2026-04-10,10,USD\n",
}

// Steps are the commands that make the books. Reconcile exits with 3.
var Steps = [][]string{
	{"stream", "--replay", "events.jsonl"},
	{"backfill", "--input", "events.jsonl", "--input", "lost.jsonl", "--period", "2026-03"},
	{"reconcile"},
	{"close", "--period", "2026-03", "--accept", "rejects,divergence"},
	{"settle", "--statements", "--input", "payments.csv", "--as-of", "2026-07-01"},
}
