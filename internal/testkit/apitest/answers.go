package apitest

import "net/url"

type answer struct {
	call, columns string
	rows          []string
}

func gives(call, columns string, rows ...string) answer { return answer{call, columns, rows} }

var tenant, region = url.QueryEscape(Tenant), url.QueryEscape("region=" + Region)

const (
	march       = "&from=2026-03-01&to=2026-04-01"
	differences = "?meter=spend&tenant=acme&cause=late&first_day=2026-03-12&last_day=2026-03-12"
)

// The large value is billed as 9007199254740993.00, with 0.50 for its call. Acme owes 7.50 + 3 × 0.50, and has paid 10.
var answers = []answer{
	gives("meters", "meter aggregation dimensions has_quota", `calls COUNT ["region"] true`, "spend SUM [] false"),

	gives("usage?meter=spend"+march, "value events source", "9007199254741000.500000000000000001 4 final"),
	gives("usage?meter=calls&tenant="+tenant+"&where="+region+march, "value", "1"),
	gives(
		"usage?meter=calls&tenant=acme&by=day&group_by=region&timezone=Pacific/Honolulu&from=2026-03-02&to=2026-03-20",
		"from group value",
		`2026-03-11T00:00:00-10:00 {"region":"eu"} 1`,
		`2026-03-11T00:00:00-10:00 {"region":"us"} 2`,
	),
	gives("usage?meter=calls&last=60m", "value"),
	gives(
		"usage/compare?meter=calls&tenant=acme&by=minute&group_by=region"+
			"&where=region=us&where=region=eu&timezone=UTC"+march,
		"from fast_value final_value",
		"2026-03-12T08:00:00Z 1 2",
		"2026-03-12T08:01:00Z null 1",
	),
	gives("usage?meter=calls&by=day&from=2026-03-12T08:00Z&to=2026-03-13", "value partial", "4 true"),
	gives("usage/compare?meter=calls&by=day"+march, "fast_value final_value compared_seconds", "2 4 120"),
	gives("usage/compare?meter=calls&last=1h", "fast_value"),
	gives("top?meter=spend"+march, "rank key value", "1 "+Tenant+" "+Large, "2 acme 7.5"),
	gives("top?meter=calls&by=region&n=1&tenant=acme&where=region=eu&timezone=UTC"+march, "key value", "eu 1"),
	gives("top?meter=calls&last=7d", "key"),

	gives("quotas?at=2026-03-20T00:00:00Z", "tenant_id used remaining state", "acme 3 0 exhausted", Tenant+" 1 2 ok"),
	gives("quotas?at=2026-03-20T00:00:00Z&limit=1&offset=1", "tenant_id", Tenant),
	gives("quotas?meter=calls&tenant=acme", "used"),
	gives("quotas/check?meter=calls&tenant=acme&at=2026-03-20T00:00:00Z",
		"allowed used remaining resets_at", "false 3 0 2026-04-01T00:00:00Z"),
	gives("quotas/check?meter=calls&tenant="+tenant, "allowed used remaining", "true 0 3"),

	gives("coverage?meter=calls&limit=1", "kind covered_from covered_to stale_days",
		"backfill 2026-03-01T00:00:00Z 2026-04-01T00:00:00Z 0"),
	gives("divergence/status", "uncompared_days alarms uncovered_windows uncovered_events compared", "0 2 0 0 true"),
	gives("divergence/causes", "cause differences net_events tenants", "unexplained 2 2 1", "late 2 2 1"),
	gives("divergence/causes"+differences, "cause differences", "late 1"),
	gives("divergence/days"+differences, "tenant_id meter day cause differences", "acme spend 2026-03-12 late 1"),
	gives("divergence"+differences, "window_start fast_value final_value amounts",
		`2026-03-12T08:00:00Z 1.5 3.5 {"late":"2"}`),
	gives("divergence?limit=2&offset=1", "meter fast_value final_value cause", "spend null 4 unexplained",
		"calls 1 2 late"),
	gives("divergence?first_day=2026-03-13", "meter"),

	gives("runs", "kind", "settle", "close", "reconcile", "overflow", "backfill", "overflow", "stream"),
	gives("runs?with_records=true", "kind read counted duplicate late rejected", "backfill 6 4 1 0 1",
		"stream 5 2 1 1 1"),
	gives("runs?kind=stream&run=other", "kind"),
	gives("rejects/reasons", "rejects all_rejects", "1 1"),
	gives("rejects/reasons?meter=calls&tenant="+tenant, "rejects"),
	gives("rejects", "position raw raw_cut meter", "line 5 "+Record+" false null"),
	gives("rejects?meter=calls&tenant=acme&reason=%27+OR+%27%27%3D%27", "raw"),

	gives("statements", "period amount usage_amount adjustment_amount tenants lines",
		"2026-03 9007199254741002.50 9007199254741002.50 0.00 2 4"),
	gives("statements?period=2026-03&tenant=acme&meter=calls", "amount currency", "1.50 USD"),
	gives("statements/lines?period=2026-03&meter=spend&tenant="+tenant, "quantity unit_price per amount",
		Large+" 1.00 1 9007199254740993.00"),
	gives("arrears/totals", "currency open_amount parties blocked_parties", "USD 9007199254740993.50 2 1"),
	gives("arrears", "party oldest_open_month blocked unused_credit", Tenant+" 2026-03 true 0.00",
		"acme null false 1.00"),
	gives("arrears?blocked=false&party="+tenant, "party"),
	gives("bills?party=acme", "date amount cleared open_amount payable", "2026-03-31 9.00 9.00 0.00 true"),
}
