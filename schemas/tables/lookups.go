package tables

import "tallyline/schemas/calendar"

// The tables of meters with a top list or with detail.
var (
	FinalTop = Table[Top]{
		Name: "final_top",
		Doc:  "The top list of each window that a backfill computed.",
	}
	FastTop = Table[Top]{
		Name: "fast_top",
		Doc: "The revisions of each window's top list that streams wrote. " +
			"The one with the most events is current.",
		Key:    "meter, day, window_start, unit, lineage, ranked_by, size, rank",
		Newest: "events DESC, " + lastRun,
	}
	FinalDetail = Table[Detail]{
		Name: "final_detail",
		Doc:  "The recent events that backfills counted for meters with `detail`.",
	}
	FastDetail = Table[Detail]{
		Name:   "fast_detail",
		Doc:    "The recent events that streams counted for meters with `detail`.",
		Key:    "meter, day, window_start, lineage, fingerprint, arrived_at",
		Newest: lastRun,
	}
)

// Top is one place in a window's top list.
type Top struct {
	RunID       string       `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Meter       string       `parquet:"meter,dict" doc:"The meter's slug."`
	Lineage     string       `parquet:"lineage,dict" doc:"As in the rows of usage."`
	RankedBy    string       `parquet:"ranked_by,dict" doc:"The meter's top.by."`
	Size        int64        `parquet:"size" doc:"The meter's top.n."`
	Day         calendar.Day `parquet:"day,date" doc:"The billing day."`
	WindowStart Micros       `parquet:"window_start,timestamp(microsecond)" doc:"The start of the window."`
	Unit        string       `parquet:"unit,dict" doc:"The unit. Each has a list of its own."`
	Events      int64        `parquet:"events" doc:"The events behind all keys of the window, listed or not."`
	Rank        int64        `parquet:"rank" doc:"From 1 for the largest value. Ties go by key."`
	Key         *string      `parquet:"key" doc:"The dimension's value, or the tenant; NULL for events without one."`
	Value       Number       `parquet:"value,decimal(18:38)" doc:"The key's value over all tenants; NULL if its sum overflowed."`
}

// Detail is one event that a meter counted.
type Detail struct {
	RunID       string       `parquet:"run_id,dict" doc:"The run that wrote the row."`
	Meter       string       `parquet:"meter,dict" doc:"The meter's slug."`
	Lineage     string       `parquet:"lineage,dict" doc:"As in the rows of usage."`
	Digest      string       `parquet:"digest,dict" doc:"A digest of the meter's definition and of its detail's paths."`
	Day         calendar.Day `parquet:"day,date" doc:"The billing day."`
	WindowStart Micros       `parquet:"window_start,timestamp(microsecond)" doc:"The start of the window."`
	TenantID    string       `parquet:"tenant_id,plain" doc:"The tenant."`
	Dimensions  string       `parquet:"dimensions,plain" doc:"The groupBy values."`
	Unit        string       `parquet:"unit,dict" doc:"The unit."`
	OccurredAt  Micros       `parquet:"occurred_at,timestamp(microsecond)" doc:"When it happened."`
	LatestAt    int64        `parquet:"latest_at" doc:"Where the aggregation goes by time, the same in Unix nanoseconds."`
	Detail      string       `parquet:"detail,plain" doc:"The meter's detail properties, as JSON with sorted keys."`
	Value       Number       `parquet:"value,decimal(18:38)" doc:"Its value; 1 where the meter counts events or distinct values."`
	Member      string       `parquet:"member,plain" doc:"Where the meter counts distinct values, its value as text."`
	Fingerprint string       `parquet:"fingerprint,plain" doc:"In fast rows, a hash of its identity."`
	ArrivedAt   Micros       `parquet:"arrived_at,timestamp(microsecond)" doc:"When it arrived."`
	ExpiresOn   calendar.Day `parquet:"expires_on,date" doc:"The date in UTC from which the row is hidden, and may be deleted."`
}

// DetailDays is for how many days after its own an event's detail is kept.
const DetailDays = 7

// Expiring names the tables whose rows have an expires_on.
func Expiring() []string { return []string{FinalDetail.Name, FastDetail.Name} }

// DetailExpiry returns the expires_on of a day's events. History that is loaded when it is already
// past that is kept as long as today's events are.
func DetailExpiry(day, today calendar.Day) calendar.Day {
	const kept = DetailDays + 1
	if day+kept <= today {
		return today + kept
	}
	return day + kept
}
