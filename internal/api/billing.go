package api

import "tallyline/io/web"

var (
	currencyColumn = of("currency", web.Text, "The currency's ISO 4217 code.")
	periodColumn   = of("period", web.Text, "The month of the statement, as 2026-03.")
	partyColumn    = of("party", web.Text, "The value of the matchOn column.")
	partyFilter    = only("party", "party")

	statementFilters = []filter{only("period", "period"), tenantFilter, meterFilter}
)

// billingReports show what was billed, and what of that is open.
var billingReports = []report{
	{
		path: "statements", summary: "The totals of each closed month and currency, newest first.",
		view: "statement_lines", filters: statementFilters,
		columns: []column{
			periodColumn,
			currencyColumn,
			money("amount", "All lines together.").sumOf("v.amount"),
			money("usage_amount", "The lines of usage.").sumOf("IF(kind = 'usage', v.amount, 0)"),
			money(
				"adjustment_amount",
				"The adjustments of earlier months.",
			).sumOf("IF(kind = 'adjustment', v.amount, 0)"),
			count("tenants", "COUNT(DISTINCT tenant_id)", "The tenants billed."),
			count("lines", "COUNT(*)", "The lines."),
		},
		groupBy: "period, currency", orderBy: "period DESC, currency",
	},
	{
		path:    "statements/lines",
		summary: "The lines of closed months.",
		view:    "statement_lines",
		filters: statementFilters,
		columns: []column{
			periodColumn, tenantColumn, meterColumn,
			of("dimensions", web.Text, "The price's when, as JSON."), unitColumn,
			of("kind", web.Text, "usage or adjustment."),
			of("for_period", web.Text, "The month of the usage."),
			of("quantity", web.Decimal, "The meter's value over that month, or the change in it."),
			money("unit_price", "The price of as many units as per says."),
			of("per", web.Decimal, "The number of units that unit_price is for."),
			money("amount", "What is owed."), currencyColumn,
		},
		orderBy: "period DESC, tenant_id, for_period DESC, meter, dimensions, unit, currency, unit_price, per, " +
			"amount, quantity",
	},
	{
		path: "arrears/totals", summary: "What is open in each currency.",
		view: "arrears",
		columns: []column{
			currencyColumn,
			money("open_amount", "What is open of bills that are not held.").sumOf("v.open_amount"),
			count("parties", "COUNT(*)", "The parties with an account in that currency."),
			count("blocked_parties", "COUNT(IF(blocked, 1, NULL))", "Those of them that are blocked."),
		},
		groupBy: "currency", orderBy: "currency",
	},
	{
		path:    "arrears",
		summary: "What each party has open in each currency: the blocked first, and then the largest of each currency.",
		view:    "arrears",
		filters: []filter{
			partyFilter,
			{
				web.Param{Name: "blocked", Type: web.Boolean, Doc: "Only the blocked parties, or only the others."},
				"blocked = %s",
			},
		},
		columns: []column{
			partyColumn, currencyColumn,
			money("open_amount", "What is open of bills that are not held; null past 20 digits.").orNull(),
			of("oldest_open_month", web.Text, "The month of the oldest open bill.").orNull(),
			of("blocked", web.Boolean, "The party has an open bill that is too old."),
			money("unused_credit", "The credit that is left over; null past 20 digits.").orNull(),
		},
		orderBy: "blocked DESC, currency, open_amount DESC NULLS FIRST, party",
	},
	{
		path: "bills", summary: "How far each bill is cleared, newest first.",
		view: "bill_status", filters: []filter{partyFilter},
		columns: []column{
			partyColumn, currencyColumn,
			of("bill_id", web.Text, "The bill."),
			of("date", web.Date, "Its date."),
			money("amount", "Its amount."),
			money("cleared", "The part that credits clear."),
			money("open_amount", "The rest."),
			of("payable", web.Boolean, "It may be paid."),
			of("held", web.Boolean, "Its status is one of hold."),
		},
		orderBy: "date DESC, party, currency, bill_id DESC",
	},
}
