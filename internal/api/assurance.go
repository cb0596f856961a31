package api

import (
	"fmt"
	"slices"

	"tallyline/io/web"
	"tallyline/schemas/tally"
)

// rawLength keeps a page of rejects small, whatever the records are.
const rawLength = 2000

var (
	meterColumn      = column{Field: meterField}
	tenantColumn     = column{Field: tenantField}
	unitColumn       = column{Field: unitField}
	dimensionsColumn = of("dimensions", web.Text, "The groupBy values, as JSON.")
	dayColumn        = of("day", web.Date, "The billing day.")
	causeColumn      = of("cause", web.Text,
		"unexplained, or the causes that account for the difference exactly, joined by commas.")
	reasonColumn = of("reason", web.Text, "What is wrong.")

	divergenceFilters = []filter{
		meterFilter, tenantFilter, only("cause", "cause"),
		{web.Param{Name: "first_day", Type: web.Date, Doc: "The first billing day."}, "day >= %s"},
		{web.Param{Name: "last_day", Type: web.Date, Doc: "The last billing day."}, "day <= %s"},
	}
	differenceCounts = []column{
		count("differences", "COUNT(*)", "The series and windows that differ."),
		count("net_events", "SUM(final_events - fast_events)", "Their final events less their fast ones."),
	}
)

// assuranceReports show whether the books agree, and where the records went.
var assuranceReports = []report{
	{
		path:    "coverage",
		summary: "How far backfills, streams and reconciles have got. There may be gaps between the ends.",
		view:    "coverage", filters: []filter{meterFilter}, currentMeters: true,
		columns: []column{
			of("kind", web.Text, "backfill, stream, reconcile or recount."),
			of("covered_from", web.Time, "The start of the first window.").from("MIN(covered_from)"),
			of("covered_to", web.Time, "The end of the last window.").from("MAX(covered_to)"),
			count("stale_days", "COUNT(DISTINCT IF(stale, day, NULL))",
				"The days with records or a definition that their run did not see."),
		},
		groupBy: "kind", orderBy: "kind",
	},
	{
		path:          "divergence/causes",
		summary:       "The differences between fast and final numbers, by cause.",
		view:          "divergence",
		filters:       divergenceFilters,
		currentMeters: true,
		columns: slices.Concat(
			[]column{causeColumn},
			differenceCounts,
			[]column{count("tenants", "COUNT(DISTINCT tenant_id)", "The tenants that have any.")},
		),
		groupBy: "cause",
		orderBy: "cause <> 'unexplained', differences DESC, cause",
	},
	{
		path:          "divergence/days",
		summary:       "The differences by tenant, meter, day and cause.",
		view:          "divergence",
		filters:       divergenceFilters,
		currentMeters: true,
		columns:       slices.Concat([]column{tenantColumn, meterColumn, dayColumn, causeColumn}, differenceCounts),
		groupBy:       "tenant_id, meter, day, cause",
		orderBy:       "cause <> 'unexplained', differences DESC, day DESC, tenant_id, meter, cause",
	},
	{
		path:    "divergence",
		summary: "Each series and window that differs: the unexplained first, and then the newest.",
		view:    "divergence", filters: divergenceFilters, currentMeters: true,
		columns: []column{
			of("window_start", web.Time, "The start of the window."),
			meterColumn,
			tenantColumn,
			dimensionsColumn,
			unitColumn,
			of("fast_value", web.Decimal, "The fast value, if there is one.").orNull(),
			of("final_value", web.Decimal, "The final value, if there is one.").orNull(),
			of("fast_events", web.Integer, "The events behind the fast value."),
			of("final_events", web.Integer, "The events behind the final value."),
			causeColumn,
			of("amounts", web.Text, "JSON with what each cause adds to the fast value."),
		},
		orderBy: "cause <> 'unexplained', window_start DESC, meter, tenant_id, dimensions, unit",
	},
	{
		path: "runs", summary: "The runs, newest first, with what became of their records.",
		view: "runs", filters: []filter{
			only("kind", "kind"),
			only("run", "run_id"),
			{
				web.Param{
					Name: "with_records",
					Type: web.Boolean,
					Doc:  "Only the backfills and streams that have stored counts, or only the others.",
				},
				"(read > 0 AND kind IN ('backfill', 'stream')) = %s",
			},
		},
		columns: slices.Concat([]column{
			of("run_id", web.Text, "The run."),
			of("kind", web.Text, "backfill, stream, reconcile, recount, close, settle, alert or overflow."),
			of("state", web.Text, "running, stopped, draft, published, reverted or failed."),
			of("started_at", web.Time, "When it started."),
			of("finished_at", web.Time, "When it ended.").orNull(),
			of("range_from", web.Time, "The start of its first window.").orNull(),
			of("range_to", web.Time, "The end of its last window.").orNull(),
			of("note", web.Text, "What it did, if it read no records.").orNull(),
			of("error", web.Text, "Why it failed.").orNull(),
			of("read", web.Integer, "The records that it read, which the counts after this add up to."),
		}, dispositions()),
		orderBy: "started_at DESC, run_id DESC",
	},
	{
		path: "rejects/reasons", summary: "The rejects by reason, from the commonest.",
		view: "rejects", filters: []filter{meterFilter, tenantFilter},
		columns: []column{
			reasonColumn, count("rejects", "COUNT(*)", "The rejects with that reason."),
			count("all_rejects", "SUM(COUNT(*)) OVER ()", "The rejects with any reason."),
		},
		groupBy: "reason", orderBy: "rejects DESC, reason",
	},
	{
		path:    "rejects",
		summary: "Each record that could not be read and, with a meter, each value; the newest first.",
		view:    "rejects", filters: []filter{meterFilter, tenantFilter, only("reason", "reason")},
		columns: []column{
			reasonColumn,
			of("source", web.Text, "The file."),
			of("position", web.Text, "The place in the file."),
			of(
				"raw",
				web.Text,
				fmt.Sprintf("The record, up to %d characters of it.", rawLength),
			).from(fmt.Sprintf("SUBSTR(v.raw, 1, %d)", rawLength)),
			of(
				"raw_cut",
				web.Boolean,
				"The view rejects has more of it.",
			).from(fmt.Sprintf("LENGTH(v.raw) > %d", rawLength)),
			tenantColumn.orNull(),
			meterColumn.orNull(),
			of("arrived_at", web.Time, "The arrival, where known.").orNull(),
			of("run_id", web.Text, "The run that found it."),
		},
		orderBy: "arrived_at DESC NULLS LAST, source, position, meter, raw",
	},
}

func dispositions() (columns []column) {
	for disposition := range tally.DispositionCount {
		columns = append(columns, of(disposition.String(), web.Integer, "The records with that disposition."))
	}
	return columns
}
